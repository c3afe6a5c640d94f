import { Column } from '../../columns/column.js';
import { clauseOf } from '../../errors.js';
import { compileRule } from '../../loading/rules/enforcer.js';
import { parseExpression, type TableRule } from '../../loading/rules/expression.js';
import { struct } from '../../schema/data-type.js';
import { backticked } from '../../schema/names.js';
import type { Metadata } from './actions.js';
import { type DeltaType, parseSchemaString } from './schema.js';

const CONSTRAINT = 'delta.constraints.';
/** Spark keeps the length of a CHAR or VARCHAR column here. */
export const TEXT_LENGTH = '__CHAR_VARCHAR_TYPE_STRING';

/** A rule as the table states it. `feature` is Delta's name for its kind. */
export interface StatedRule extends Pick<TableRule, 'kind' | 'name'> {
  feature: string;
  sql: string;
}

interface Rules {
  stated: StatedRule[];
  rules: TableRule[];
  /** Those that cannot be evaluated, each with its name and the reason. */
  refused: string[];
}

const known = new WeakMap<Metadata, Rules>();

/** A table's constraints, generated columns and defaults. */
export function rulesOf(metadata: Metadata): Rules {
  const found = known.get(metadata) ?? compileAll(metadata);
  known.set(metadata, found);
  return found;
}

function compileAll({ configuration, schemaString }: Metadata): Rules {
  const stated = [
    ...Object.entries(configuration).flatMap(([key, sql]): StatedRule | [] =>
      key.startsWith(CONSTRAINT)
        ? { kind: 'check', feature: 'checkConstraints', name: key.slice(CONSTRAINT.length), sql }
        : [],
    ),
    ...ofColumns(JSON.parse(schemaString), []),
  ];
  const found: Rules = { stated, rules: [], refused: [] };
  const root = stated.length > 0 && new Column(struct(parseSchemaString(schemaString)));
  for (const { kind, name, feature, sql } of stated) {
    try {
      const rule = { kind, name, expression: parseExpression(sql) };
      if (root) compileRule(rule, root);
      found.rules.push(rule);
    } catch (error) {
      found.refused.push(`${feature} (${name}: ${clauseOf(error)})`);
    }
  }
  return found;
}

function ofColumns(type: DeltaType, parent: string[]): StatedRule[] {
  if (typeof type === 'string' || type.type === 'udt') return [];
  if (type.type === 'array') return ofColumns(type.elementType, [...parent, 'element']);
  if (type.type === 'map') return ofColumns(type.valueType, [...parent, 'value']);
  return type.fields.flatMap(({ name: own, type: inner, metadata = {} }) => {
    const path = [...parent, own];
    const quoted = path.map(backticked).join('.');
    const invariant = metadata['delta.invariants'];
    const [, length] = /^(?:var)?char\((\d+)\)$/i.exec(String(metadata[TEXT_LENGTH])) ?? [];
    const texts: [TableRule['kind'], string, unknown][] = [
      ['default', 'allowColumnDefaults', metadata.CURRENT_DEFAULT],
      ['generated', 'generatedColumns', metadata['delta.generationExpression']],
      ['check', 'invariants', invariant && (JSON.parse(String(invariant)).expression?.expression ?? '')],
      ['check', 'a length', length && `${quoted} is null or length(${quoted}) <= ${length}`],
    ];
    const rules = texts.flatMap(([kind, feature, sql]) =>
      sql === undefined ? [] : { kind, feature, name: path.join('.'), sql: String(sql) },
    );
    return [...rules, ...ofColumns(inner, path)];
  });
}
