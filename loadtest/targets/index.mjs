import { graphileWorker } from "./graphile-worker.mjs";
import { onegate } from "./onegate.mjs";
import { pgBoss } from "./pg-boss.mjs";

export const jobSystems = [onegate, graphileWorker, pgBoss];
