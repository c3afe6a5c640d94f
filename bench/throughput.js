import { execFileSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { saveResult } from './chart.js';
import { asCsv, asJsonLines, asMessyJsonLines, cachedFolder, orderFiles } from './data.js';
import { inTurns, measureLoad, verdict } from './measure.js';
import { converters, spark, tool } from './peers.js';

export const LARGE = { files: 20, rowsPerFile: 100_000 };
export const LARGE_ROWS = LARGE.files * LARGE.rowsPerFile;
const MAX_OUTPUT_RATIO = 1.25;

export const largeJson = () => orderFiles({ ...LARGE, extension: 'json', encode: asJsonLines });
export const largeCsv = () => orderFiles({ ...LARGE, extension: 'csv', encode: asCsv });

/** The JSON workload's orders, as pyarrow writes them in Parquet. */
export function largeParquet() {
  return cachedFolder(`${LARGE.files}x${LARGE.rowsPerFile}-pyarrow`, async (folder) => {
    execFileSync(tool('delta/bin/python'), [join(import.meta.dirname, 'to-parquet.py'), await largeJson(), folder]);
  });
}

/** `ratio` is the most time allowed, as a multiple of the fastest converter's, and `sparkRatio` the least that Spark takes of ours. */
function againstPeers(name, { format, rows, files, ratio, sparkRatio, peakMb }) {
  return async () => {
    const source = await files();
    const inputMb = readdirSync(source).reduce((sum, file) => sum + statSync(join(source, file)).size, 0) / 1e6;
    console.log(`  ${rows} rows, ${inputMb.toFixed(0)} MB`);
    const results = inTurns({
      Longshore: () => measureLoad(source, rows),
      ...converters(format, source, rows),
      ...(sparkRatio && spark(format, source, rows)),
    });
    const { Longshore: ours, Spark, ...others } = results;
    const [[fastest, peer]] = Object.entries(others).sort(([, a], [, b]) => a.seconds - b.seconds);
    const [time, size] = [ours.seconds / peer.seconds, ours.outputMb / peer.outputMb];
    verdict(`${time.toFixed(2)} times the time of the fastest, ${fastest}`, ratio, time <= ratio);
    verdict(`${size.toFixed(2)} times its output`, MAX_OUTPUT_RATIO, size <= MAX_OUTPUT_RATIO);
    if (peakMb) verdict(`peak ${ours.peakMb.toFixed(0)} MB`, `under ${peakMb}`, ours.peakMb < peakMb);
    const lead = Spark && Spark.seconds / ours.seconds;
    if (lead) verdict(`${lead.toFixed(1)} times faster than Spark`, sparkRatio, lead >= sparkRatio);
    saveResult(name, results);
  };
}

async function messy() {
  const [clean, source] = [
    await largeJson(),
    await orderFiles({ ...LARGE, extension: 'json', encode: asMessyJsonLines, name: 'messy' }),
  ];
  // Left to inference, a column with text in it would be a STRING, and nothing would be rescued.
  const expected = { rescued: LARGE_ROWS / 100, flags: ['-o', 'schemaHints=amount DOUBLE'] };
  const { Messy, Clean } = inTurns({
    Messy: () => measureLoad(source, LARGE_ROWS, undefined, expected),
    Clean: () => measureLoad(clean, LARGE_ROWS),
  });
  const ratio = Messy.seconds / Clean.seconds;
  verdict(`${ratio.toFixed(2)} times the clean time`, 1.6, ratio <= 1.6);
}

const WORKLOADS = {
  json: { format: 'json', rows: LARGE_ROWS, files: largeJson, ratio: 0.5, sparkRatio: 8, peakMb: 600 },
  csv: {
    format: 'csv',
    rows: LARGE_ROWS,
    files: largeCsv,
    ratio: 0.6,
  },
  'small-files': {
    format: 'json',
    rows: 100_000,
    files: () => orderFiles({ files: 10_000, rowsPerFile: 10, extension: 'json', encode: asJsonLines }),
    ratio: 1,
    sparkRatio: 30,
  },
  gzip: {
    format: 'json',
    rows: 1_000_000,
    files: () =>
      orderFiles({ files: 2000, rowsPerFile: 500, extension: 'json.gz', encode: (it) => gzipSync(asJsonLines(it)) }),
    ratio: 0.75,
  },
  parquet: { format: 'parquet', rows: LARGE_ROWS, files: largeParquet, ratio: 0.8 },
};

export const throughput = {
  ...Object.fromEntries(Object.entries(WORKLOADS).map(([name, it]) => [name, againstPeers(name, it)])),
  messy,
};
