// The ClickHouse peer, as a process of its own. Takes the folder of chdb, a format, a glob and the file to write.
const [chdb, format, glob, target] = process.argv.slice(2);
const FORMATS = { json: 'JSONEachRow', csv: 'CSVWithNames', parquet: 'Parquet' };
require(chdb).query(
  `insert into function file('${target}', Parquet) select * from file('${glob}', ${FORMATS[format]})
   settings output_format_parquet_compression_method = 'snappy', date_time_input_format = 'best_effort',
     max_threads = ${require('node:os').availableParallelism()}`,
);
