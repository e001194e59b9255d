import { run } from "graphile-worker";
import { runWorkerOnMessage } from "./peer-process.mjs";

await runWorkerOnMessage(({ connectionString, task, settings }, post) =>
  run({
    connectionString,
    preset: { worker: settings },
    parsedCronItems: [],
    noHandleSignals: true,
    taskList: { [task]: (payload, helpers) => post(helpers.job.id, payload) },
  }),
);
