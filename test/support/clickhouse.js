import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

const SCRIPT = "process.stdout.write(require(process.env.TEST_CHDB).query(process.argv[1], 'JSONCompactEachRow'))";

/** The rows of a query, as ClickHouse gives them. It reads only below its working folder. */
export async function clickHouse(sql, cwd) {
  if (!process.env.TEST_CHDB) throw new Error('TEST_CHDB is not set: run these tests with npm run test:servers.');
  const { stdout } = await promisify(execFile)(process.execPath, ['-e', SCRIPT, sql], {
    cwd,
    timeout: 60_000,
    killSignal: 'SIGKILL',
  });
  return stdout.split('\n').filter(Boolean).map(JSON.parse);
}

/** Some columns of a local Delta table. */
export const clickHouseRows = (table, columns) =>
  clickHouse(`select ${columns} from deltaLakeLocal('${table}')`, table);
