import { DuckDBInstance } from '@duckdb/node-api';

// The peer, as a process of its own: runs one statement.
const database = await DuckDBInstance.create(':memory:', {
  autoinstall_known_extensions: 'false',
  autoload_known_extensions: 'false',
  preserve_insertion_order: 'false',
});
await (await database.connect()).run(process.argv[2]);
