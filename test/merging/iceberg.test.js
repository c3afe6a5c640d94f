import { project } from '../pipeline/project.js';
import { mergeScenarios, merging } from './scenarios.js';

const place = { path: 'table', format: 'iceberg', partitionBy: 'bucket(2, id)' };

mergeScenarios((sink, stream) => {
  const it = project({}, { sink: { ...place, ...sink }, ...stream });
  return merging(it, place, async (columns) => {
    const rows = await it.query(`select columns(*)::varchar from (select ${columns} from t)`);
    return rows.map((row) => [row].flat());
  });
});
