// The SQL identifiers that differ between release 0.1.0 and the current schema, so that both can be seeded.

const CURRENT = { namedQueues: "onegate.named_queues", queueId: "queue_id" };
const RELEASE_0_1 = { namedQueues: "onegate.named_lanes", queueId: "lane_id" };

/** @typedef {typeof CURRENT} SchemaNames */

/** @param {import("pg").Client} client */
export async function getSchemaNames(client) {
  const { rows } = await client.query("select to_regclass($1) as view", [RELEASE_0_1.namedQueues]);
  return rows[0].view === null ? CURRENT : RELEASE_0_1;
}
