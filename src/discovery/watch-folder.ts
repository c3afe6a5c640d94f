import { relative, sep } from 'node:path';
import { watch } from 'chokidar';

/** Reports the keys of files below `root` that appear, change or go. Only a hint: listing finds what it misses. */
export function watchFolder(
  root: string,
  isIgnored: (key: string) => boolean,
  onKey: (key: string) => void,
  onError: (error: unknown) => void,
): () => Promise<void> {
  const keyOf = (path: string) => relative(root, path).replaceAll(sep, '/');
  const watcher = watch(root, {
    ignoreInitial: true,
    atomic: false,
    ignorePermissionErrors: true,
    ignored: (path) => isIgnored(keyOf(path)),
  });
  for (const event of ['add', 'change', 'unlink'] as const) watcher.on(event, (path) => onKey(keyOf(path)));
  watcher.on('error', onError);
  return () => watcher.close();
}
