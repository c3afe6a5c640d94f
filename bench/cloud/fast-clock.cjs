// Preloaded into a daemon. From SIGUSR2 on, its clock and its timers run BENCH_SPEED times as fast.
// It can start BENCH_BEHIND milliseconds late, as a store refuses requests whose time is a quarter of an hour off.
const [{ now: realNow }, { setTimeout }] = [Date, globalThis];
const now = () => realNow() - Number(process.env.BENCH_BEHIND ?? 0);
Date.now = now;
process.once('SIGUSR2', () => {
  const [since, speed] = [now(), Number(process.env.BENCH_SPEED)];
  Date.now = () => since + (now() - since) * speed;
  globalThis.setTimeout = (action, delay, ...rest) => setTimeout(action, delay / speed, ...rest);
});
