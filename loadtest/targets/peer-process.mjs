// A peer's worker process sends "loaded", waits for its config, starts, and sends "working".
import { once } from "node:events";
import { createSignedPoster } from "./signed-post.mjs";

/** @param {(config: import("./peer.mjs").WorkerConfig, post: ReturnType<typeof createSignedPoster>) => Promise<unknown>} start */
export async function runWorkerOnMessage(start) {
  process.send?.("loaded");
  const [config] = await once(process, "message");
  await start(config, createSignedPoster(config.sinkUrl));
  process.send?.("working");
}
