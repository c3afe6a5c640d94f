import fc from 'fast-check';

/** The same cases in every run, so that a failure can be repeated. */
export const SEEDED = { seed: 20260131, numRuns: 300 };

export const cuts = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1, maxLength: 4 });

/** `content`, as bytes, after up to three edits that each remove a few bytes and put one of `pieces` there. */
export function mutated(content, pieces) {
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(2), pieces), { minLength: 1, maxLength: 3 });
  return edits.map((list) =>
    list.reduce((bytes, [place, removed, added]) => {
      const at = place % (bytes.length + 1);
      return Buffer.concat([bytes.subarray(0, at), Buffer.from(added), bytes.subarray(at + removed)]);
    }, Buffer.from(content)),
  );
}

/** The rows, or the reason why the file failed. Any other error is a crash, and is thrown. */
export const outcomeOf = (decoding) =>
  decoding.then(
    ({ rows, rescued, warnings }) => ({ rows, rescued, warnings }),
    (error) => (error.name === 'FileError' ? { failure: error.message } : Promise.reject(error)),
  );
