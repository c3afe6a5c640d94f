import { destination, pino, stdTimeFunctions } from 'pino';
import { describeEvent, type Reporter } from './reporter.js';

/** One JSON record a line. */
export function jsonLog() {
  return pino(
    { base: undefined, timestamp: stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } },
    destination({ fd: 2, sync: true }),
  );
}

export function jsonReporter(): Reporter {
  const log = jsonLog();
  return {
    info: (message, fields = {}) => log.info(fields, message),
    warn: (message) => log.warn(message),
    event(stream, event) {
      const line = describeEvent(stream, event);
      if (!line) return;
      // An error object may carry a request and its credentials, so only its message is logged.
      const { type, error: _error, message: _message, time: _time, ...fields }: Record<string, unknown> = { ...event };
      log[line.level]({ stream: stream.name, event: type, ...fields }, line.text);
    },
    close() {},
  };
}
