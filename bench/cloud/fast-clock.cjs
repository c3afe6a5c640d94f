// Preloaded into a daemon. From SIGUSR2 on, its clock and its timers run BENCH_SPEED times as fast.
const [{ now }, { setTimeout }] = [Date, globalThis];
process.once('SIGUSR2', () => {
  const [since, speed] = [now(), Number(process.env.BENCH_SPEED)];
  Date.now = () => since + (now() - since) * speed;
  globalThis.setTimeout = (action, delay, ...rest) => setTimeout(action, delay / speed, ...rest);
});
