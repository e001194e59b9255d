import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

/** Serves `listener` on loopback until the test ends, and returns its origin. */
export async function serve(t, listener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** An API that records its calls and sends `replies` in order, repeating the last one. */
export async function startScriptedApi(t, ...replies) {
  const calls = [];
  const url = await serve(t, async (request, response) => {
    const { method, url, headers } = request;
    calls.push({ method, url, headers, text: await text(request) });
    const reply = replies[calls.length - 1] ?? replies.at(-1);
    if (reply === "disconnect") request.socket.destroy();
    else response.writeHead(reply.status, reply.headers).end(JSON.stringify(reply.json));
  });
  return { url, calls };
}
