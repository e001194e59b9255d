import express, { type NextFunction, type Request, type Response } from "express";
import { enqueue, OneError, readContext, requireUser, scheduler } from "onegate-sdk";
import { oneMiddleware } from "onegate-sdk/node";
import { db } from "./database.ts";
import { jobs } from "./jobs.ts";

/** Who is asking, from the gateway's signed context. */
function getAuthor(request: Request): { portal: string | null; owner: string } {
  const context = readContext(request.headers);
  return { portal: context.portal, owner: requireUser(context).sub };
}
const OWNED = "portal = :portal AND owner = :owner";

const app = express();
app.use(oneMiddleware(jobs)); // before express.json(): a signature covers the original bytes
app.use(express.json());

for (const table of ["posts", "reports", "reminders"]) {
  app.get(`/${table}`, (request, response) => {
    response.json(db.prepare(`SELECT * FROM ${table} WHERE ${OWNED}`).all(getAuthor(request)));
  });
}

app.post("/reports", async (request, response) => {
  getAuthor(request);
  const { id } = await enqueue("build-report", { status: request.body?.status ?? "published" });
  response.status(202).json({ jobId: id });
});

app.post("/posts", async (request, response) => {
  const { title, publishAt } = request.body ?? {};
  if (typeof title !== "string") throw new OneError(400, "NEWSROOM-TITLE", "Give a title.");
  const id = crypto.randomUUID();
  // The row comes first, since a job that is already due can arrive before runAt returns.
  const status = publishAt === undefined ? "draft" : "scheduled";
  const insert = db.prepare(
    "INSERT INTO posts VALUES (:id, :portal, :owner, :title, :status, NULL)",
  );
  insert.run({ id, title, status, ...getAuthor(request) });
  if (publishAt !== undefined) {
    try {
      const jobId = await scheduler.runAt(publishAt, "publish-post", { postId: id });
      db.prepare("UPDATE posts SET job_id = ? WHERE id = ?").run(jobId, id);
    } catch (error) {
      db.prepare("DELETE FROM posts WHERE id = ?").run(id);
      throw error;
    }
  }
  response.status(201).json({ id, status });
});

app.delete("/posts/:id/schedule", async (request, response) => {
  const { id } = request.params;
  const post = db
    .prepare(`SELECT job_id FROM posts WHERE id = :id AND ${OWNED}`)
    .get({ id, ...getAuthor(request) }) as { job_id: string | null } | undefined;
  if (!post?.job_id) throw new OneError(404, "NEWSROOM-POST", "You have no such scheduled post.");
  const cancelled = await scheduler.cancel(post.job_id);
  if (cancelled)
    db.prepare("UPDATE posts SET status = 'draft', job_id = NULL WHERE id = ?").run(id);
  response.json({ cancelled });
});

app.use((error: unknown, _request: Request, response: Response, next: NextFunction) => {
  if (!(error instanceof OneError)) return next(error);
  response.status(error.status).json({ code: error.code, detail: error.message });
});

const port = Number(process.env.PORT ?? 3000);
const host = process.env.HOST ?? "127.0.0.1";
app.listen(port, host, (error) => {
  if (error) throw error;
  console.log(`Listening on http://${host}:${port}`);
});
