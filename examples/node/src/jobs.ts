import { defineJobs, type Job, OneError, requireUser } from "onegate-sdk";
import { db, writeOnce } from "./database.ts";

export const jobs = defineJobs({
  schedules: {
    "weekly-reminder": (job) =>
      writeOnce(job, () => {
        const { changes } = db
          .prepare(
            `INSERT INTO reminders SELECT portal, owner, count(*), ? FROM posts
             WHERE portal = ? AND status = 'draft' GROUP BY owner`,
          )
          .run(job.scheduledTime, job.portal);
        return `Authors reminded: ${changes}`;
      }),
  },
  queues: {
    "build-report": (job: Job<{ status: string }>, _env, ctx) => {
      const { status } = job.body;
      if (!["draft", "scheduled", "published"].includes(status)) {
        // A 4xx fails the job at once: a retry would not help.
        throw new OneError(422, "NEWSROOM-STATUS", `No post can have the status "${status}".`);
      }
      const owner = requireUser(ctx).sub;
      ctx.logger.info("Counting the %s posts of %s", status, owner);
      return writeOnce(job, () => {
        db.prepare(
          `INSERT INTO reports SELECT :portal, :owner, :status, count(*) FROM posts
           WHERE portal = :portal AND owner = :owner AND status = :status`,
        ).run({ portal: job.portal, owner, status });
        return "Report saved";
      });
    },
    // Needs no writeOnce: a second run finds nothing to change.
    "publish-post": (job: Job<{ postId: string }>) => {
      const { changes } = db
        .prepare(
          "UPDATE posts SET status = 'published' WHERE id = ? AND portal = ? AND status = 'scheduled'",
        )
        .run(job.body.postId, job.portal);
      return { summary: changes === 0 ? "No longer scheduled" : "Published" };
    },
  },
});

// From here on, a misspelt queue or a wrong body in enqueue() does not compile.
declare module "onegate-sdk" {
  interface Register {
    jobs: typeof jobs;
  }
}
