// For `scripts/bench breadth`: prints how long each kind of call takes, with lists of the given length.
import { Tidings } from "tidings";

const tidings = new Tidings({ url: process.env.TIDINGS_URL, key: process.env.TIDINGS_KEY });
const length = Number(process.argv[2]);
const request = { to: "u2", template: "order-shipped", data: { order: "1" } };
const calls = {
  call: () => tidings.call("GET", "/v1/settings"),
  send: () => tidings.send(request),
  sendBatch: () => tidings.sendBatch(Array(length).fill(request)),
  list: () => Array.fromAsync(tidings.list("/v1/suppressions")),
};
for (const [name, call] of Object.entries(calls)) {
  const started = performance.now();
  await call();
  console.log(`${name}\t${(performance.now() - started) / 1000}`);
}
