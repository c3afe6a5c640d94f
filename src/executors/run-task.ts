import type { CompareTask, DigestTask } from '../loading/compare.js';
import type { ConvertTask } from '../loading/convert.js';
import { runLoadTask } from '../loading/load.js';
import type { LoadTask, Task, Workshop } from '../loading/task.js';
import type { RefitTask } from '../sinks/database/refit-task.js';
import type { RewriteTask } from '../sinks/lake/format.js';
import { openPartWriter } from '../sinks/writers.js';
import type { ReadTask } from '../sources/database/read-task.js';
import type { OpenStore } from '../storage/open.js';

export type AnyTask = LoadTask | CompareTask | DigestTask | RefitTask | ConvertTask | ReadTask | RewriteTask;

/** What a worker does with a task of any kind. */
export function runTask<Result>(
  task: Task<Result>,
  openStore: OpenStore,
  onRead: Workshop['onRead'] = () => {},
): Promise<Result> {
  const openWriter: Workshop['openWriter'] = async (table, layout, notations) =>
    openPartWriter(await openStore(table), layout, notations);
  return dispatch(task as AnyTask, { openStore, openWriter, onRead }) as Promise<Result>;
}

async function dispatch(task: AnyTask, workshop: Workshop): Promise<unknown> {
  switch (task.kind) {
    case 'load':
      return runLoadTask(task, workshop);
    case 'compare':
      return (await import('../loading/compare.js')).runCompareTask(task, workshop);
    case 'digest':
      return (await import('../loading/compare.js')).runDigestTask(task, workshop);
    case 'refit':
      return (await import('../sinks/database/refit-task.js')).runRefitTask(task, workshop);
    case 'convert':
      return (await import('../loading/convert.js')).runConvertTask(task, workshop);
    case 'read':
      return (await import('../sources/database/read-task.js')).runReadTask(task, workshop);
    case 'rewrite': {
      const { jobs } = await (await import('../sinks/registry.js')).lakeFormat(task.format);
      return jobs[task.job](await workshop.openStore(task.table), task.request as never, workshop.openStore);
    }
  }
}
