import { PgBoss } from "pg-boss";
import { runWorkerOnMessage } from "./peer-process.mjs";

await runWorkerOnMessage(async ({ connectionString, task, settings }, post) => {
  const boss = await new PgBoss({ connectionString, useListenNotify: true }).start();
  await boss.work(task, settings, async (/** @type {import("pg-boss").Job[]} */ jobs) => {
    await Promise.all(jobs.map(({ id, data }) => post(id, data)));
  });
});
