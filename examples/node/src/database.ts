import { DatabaseSync } from "node:sqlite";
import type { Job } from "onegate-sdk";

export const db = new DatabaseSync(process.env.DATABASE_FILE ?? "newsroom.db");

// One copy of the app serves every portal, so each row names its own.
db.exec(`
  CREATE TABLE IF NOT EXISTS handled_jobs (id TEXT PRIMARY KEY);
  CREATE TABLE IF NOT EXISTS posts (
    id TEXT PRIMARY KEY, portal TEXT, owner TEXT, title TEXT, status TEXT, job_id TEXT);
  CREATE TABLE IF NOT EXISTS reports (portal TEXT, owner TEXT, status TEXT, posts INTEGER);
  CREATE TABLE IF NOT EXISTS reminders (portal TEXT, owner TEXT, drafts INTEGER, due TEXT);
`);

/** A job can arrive twice. Its id commits with its writes, so a repeat finds it and does nothing. */
export function writeOnce(job: Job, write: () => string): { summary: string } {
  db.exec("BEGIN");
  try {
    const { changes } = db.prepare("INSERT OR IGNORE INTO handled_jobs VALUES (?)").run(job.id);
    const summary = changes === 0 ? "Already done" : write();
    db.exec("COMMIT");
    return { summary };
  } finally {
    if (db.isTransaction) db.exec("ROLLBACK");
  }
}
