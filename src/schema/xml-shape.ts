import { elementOf, Findings, Seen, type Shape } from './shape.js';

/**
 * In XML, an element that repeats anywhere is an array everywhere, and one that has attributes or children anywhere is
 * a struct everywhere, with its bare text under `valueTag`. Other shapes come back as they are.
 */
export function settleXmlShape(shape: Shape, maxColumns: number): Shape {
  const { seen, valueTag, element } = shape;
  if (valueTag === undefined) return shape;
  const findings = new Findings(maxColumns);
  const { root } = findings;
  const scalars = seen & ~(Seen.array | Seen.object | Seen.named);
  if (seen & Seen.array) {
    root.seen = Seen.array;
    findings.merge({ ...shape, seen: seen & ~Seen.array, element: undefined }, elementOf(root));
    if (element) findings.merge(element, elementOf(root));
  } else if (seen & Seen.object && scalars & ~Seen.emptyString) {
    findings.merge({ ...shape, seen: Seen.object });
    findings.merge({ ...shape, seen: scalars, fields: undefined }, findings.field(root, valueTag));
  } else return shape;
  return root;
}
