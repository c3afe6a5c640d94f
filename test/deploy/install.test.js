import { readFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { stream } from '../../src/config/stream-keys.js';
import { SECRET_SETTINGS } from '../../src/storage/settings.js';
import { freshName } from '../support/stores.js';
import { CHART, jsonFile, LEAST, MONITORED, quietly, render, SCALED, templateArgs, tool } from './chart.js';

const EVERYTHING = {
  ...LEAST,
  ...MONITORED,
  image: { pullSecrets: ['registry'] },
  env: [{ name: 'KEY', valueFrom: { secretKeyRef: { name: 'store', key: 'key' } } }],
  envFrom: [{ secretRef: { name: 'more' } }],
  volumes: [{ name: 'key', secret: { secretName: 'key' } }],
  volumeMounts: [{ name: 'key', mountPath: '/key' }],
  serviceAccount: { annotations: { 'eks.amazonaws.com/role-arn': 'arn:aws:iam::123456789012:role/longshore' } },
  cache: { existingClaim: 'cache' },
  podLabels: { 'azure.workload.identity/use': 'true' },
  podAnnotations: { team: 'data' },
  nodeSelector: { pool: 'data' },
  tolerations: [{ key: 'data', operator: 'Exists' }],
  ingress: { enabled: true, host: 'longshore.example', className: 'nginx', tlsSecretName: 'tls' },
  networkPolicy: { enabled: true, from: [{ podSelector: {} }], egress: [{ ports: [{ port: 443 }] }] },
};

const create = (object, ...flags) => tool('kubectl', ['create', '-f', jsonFile(object), ...flags]);

// These stand in for the definitions of the Prometheus operator and KEDA, and check nothing.
beforeAll(() => {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  for (const [kind, group, name] of [
    ['ServiceMonitor', 'monitoring.coreos.com', 'v1'],
    ['PrometheusRule', 'monitoring.coreos.com', 'v1'],
    ['ScaledObject', 'keda.sh', 'v1alpha1'],
  ]) {
    const plural = `${kind.toLowerCase()}s`;
    const versions = [{ name, served: true, storage: true, schema }];
    create({
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: `${plural}.${group}` },
      spec: { group, scope: 'Namespaced', names: { kind, plural }, versions },
    });
  }
  quietly('kubectl', ['wait', '--for=condition=Established', 'crd', '--all']);
});

/** A release in a new namespace at the restricted level. */
function release() {
  const name = freshName();
  const labels = Object.fromEntries(
    ['enforce', 'warn'].map((it) => [`pod-security.kubernetes.io/${it}`, 'restricted']),
  );
  create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });
  return {
    apply: (values) =>
      quietly('helm', ['upgrade', '--install', 'longshore', CHART, '-n', name, '-f', jsonFile(values)]),
    get: (kind) => JSON.parse(quietly('kubectl', ['get', kind, '-n', name, '-o', 'json'])).items,
    /** The level is enforced on pods alone, and no controller runs here to make them. */
    admit: ({ spec }) =>
      create({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'pod' }, spec }, '-n', name, '--dry-run=server'),
  };
}

test('a deployment installs with no volume, is replaced only when its config changes, and takes every option', () => {
  const { apply, get, admit } = release();
  const pod = () => get('deployments')[0].spec.template;
  expect(apply(LEAST)).toContain('port-forward');
  const first = pod();
  expect(admit(first)).toMatchObject({ status: 0, stderr: '' });
  expect(admit({ spec: { ...first.spec, securityContext: {} } }).stderr).toContain('violates PodSecurity');
  expect(first.spec.volumes.filter((it) => it.persistentVolumeClaim)).toEqual([]);
  expect(first.metadata.labels).toEqual(get('services')[0].spec.selector);

  apply({ ...LEAST, ...MONITORED });
  expect(pod()).toEqual(first);
  apply({ ...LEAST, workers: 3 });
  expect(pod().metadata.annotations).not.toEqual(first.metadata.annotations);

  apply(EVERYTHING);
  expect(admit(pod())).toMatchObject({ status: 0, stderr: '' });
  expect(get('deployments')[0].spec.strategy.rollingUpdate.maxSurge).toBe(0);
  expect(get('ingresses,networkpolicies,servicemonitors,prometheusrules')).toHaveLength(4);
  expect(get('serviceaccounts')[0].metadata.annotations).toMatchObject(EVERYTHING.serviceAccount.annotations);
});

test('one replica becomes two with a budget and workers, and no selector takes in the other kind of pod', () => {
  const { apply, get, admit } = release();
  const workerPods = { replicas: 3, resources: { limits: { memory: '8Gi' } } };
  apply({
    ...LEAST,
    executor: SCALED.executor,
    workerPods,
    nodeSelector: { pool: 'data' },
    cache: { existingClaim: 'c' },
  });
  expect(get('poddisruptionbudgets')).toEqual([]);
  const [first, firstWorker] = get('deployments').map(({ spec }) => spec);
  expect(firstWorker).toMatchObject({ replicas: 3, template: { spec: { nodeSelector: { pool: 'data' } } } });
  expect(firstWorker.template.spec.volumes.map(({ name }) => name)).toEqual(['config', 'tmp']);
  expect([first, firstWorker].map(({ template }) => template.spec.containers[0].resources.limits.memory)).toEqual([
    '2Gi',
    '8Gi',
  ]);

  apply({ ...LEAST, ...MONITORED, ...SCALED });
  const [daemon, worker, budget, scaler, ...services] = get('deployments,poddisruptionbudgets,scaledobjects,services');
  expect(daemon.spec.replicas).toBe(2);
  expect(budget.spec).toMatchObject({ maxUnavailable: 1, selector: daemon.spec.selector });
  expect(scaler.spec.scaleTargetRef.name).toBe(worker.metadata.name);
  const pods = [daemon, worker].map(({ spec }) => spec.template);
  expect(pods.map(({ metadata }) => metadata.labels)).toEqual(services.map(({ spec }) => spec.selector));
  expect(pods[1].metadata.labels).not.toMatchObject(daemon.spec.selector.matchLabels);
  for (const pod of pods) expect(admit(pod)).toMatchObject({ status: 0, stderr: '' });
});

test('a cron job installs, upgrades, and can become a deployment', () => {
  const { apply, get, admit } = release();
  apply({ mode: 'cronjob', streams: LEAST.streams });
  expect(admit(get('cronjobs')[0].spec.jobTemplate.spec.template)).toMatchObject({ status: 0, stderr: '' });
  expect(get('deployments,services')).toEqual([]);
  apply({ mode: 'cronjob', streams: LEAST.streams, cronJob: { schedule: '0 3 * * *' } });
  expect(get('cronjobs')[0].spec).toMatchObject({ schedule: '0 3 * * *', concurrencyPolicy: 'Forbid' });
  apply(LEAST);
  expect(get('cronjobs,deployments').map(({ kind }) => kind)).toEqual(['Deployment']);
});

test('the chart passes a strict lint', () => {
  expect(quietly('helm', ['lint', '--strict', CHART, '-f', jsonFile(EVERYTHING)])).toContain('0 chart(s) failed');
});

test('an upgrade that reuses the values of the first chart keeps its one replica', () => {
  const find = render({ ...LEAST, ...MONITORED, replicas: null, failover: null, executor: null, workerPods: null });
  expect(find('Deployment').spec.replicas).toBe(1);
  expect(find('ConfigMap').data).toEqual(render(LEAST)('ConfigMap').data);
});

test('a network policy with no peers admits nobody', () => {
  const { spec } = render({ ...LEAST, networkPolicy: { enabled: true } })('NetworkPolicy');
  expect(spec).toEqual({ podSelector: expect.anything(), policyTypes: ['Ingress'] });
});

const withOrders = (more) => ({ streams: { orders: { ...LEAST.streams.orders, ...more } } });

test.each([
  ['at least one stream', { streams: {} }],
  ['token.secretName', { token: {} }],
  ['/mode', { mode: 'daemon' }],
  ['/replicas', { replicas: 0 }],
  ['is for one replica', { replicas: 2, cache: { existingClaim: 'cache' } }],
  ['replicas needs mode: deployment', { mode: 'cronjob', replicas: 2 }],
  ['needs executor.temporal', { workerPods: SCALED.workerPods }],
  ['prometheusAddress', { ...SCALED, workerPods: { autoscaling: { enabled: true } } }],
  ['executor.temporal.apiKey is a secret', { executor: { temporal: { address: 'a:1', apiKey: 'plain' } } }],
  ['sink.url holds a secret', withOrders({ sink: { url: 'postgresql://me:plain@db/shop' } })],
  ['source.password is a secret', withOrders({ source: { url: 'mysql://db/shop', password: 'plain' } })],
  ['/image/pullPolicy', { image: { pullPolicy: 'Sometimes' } }],
  ['/workers', { workers: 0 }],
  ['sorce', withOrders({ sorce: 's3://a' })],
  ['/streams/orders/sink/path', withOrders({ sink: { path: './table' } })],
  ['a b', { streams: { 'a b': LEAST.streams.orders } }],
  ['ingress.host', { ingress: { enabled: true } }],
  ['needs mode: deployment', { mode: 'cronjob', serviceMonitor: { enabled: true } }],
  ['no such stream', { prometheusRule: { silentAfterSeconds: { order: 60 } } }],
  ['existing account', { serviceAccount: { existingName: 'ours', annotations: { a: 'b' } } }],
  ['alerts.webhook is a secret', { alerts: { webhook: 'https://hooks.example/plain' } }],
  ['awsSecretKey is a secret', withOrders({ options: { 'cloudFiles.awsSecretKey': 'plain' } })],
  ['catalog.token is a secret', { defaults: { sink: { catalog: { token: 'plain' } } } }],
  ...SECRET_SETTINGS.map((name) => [`${name} is a secret`, { storage: { 's3://lake': { [name]: 'plain' } } }]),
])('bad values are refused: %s', (message, values) => {
  const { status, stderr } = tool('helm', templateArgs({ ...LEAST, ...values }));
  expect(stderr).toContain(message);
  expect(status).toBe(1);
});

test('a stream may use databases, file sinks and steps, and every key of the config file is known', () => {
  // biome-ignore lint/suspicious/noTemplateCurlyInString: the config file's variable
  const url = 'jdbc:postgresql://me:${PASSWORD}@db/shop';
  const streams = {
    in: { source: 's3://a', checkpointLocation: 's3://c', sink: { url, dbtable: 't', mode: 'upsert', keys: ['id'] } },
    out: { source: { url, dbtable: 't' }, options: { columns: ['id'] }, sink: { format: 'parquet', path: 's3://b' } },
    many: {
      source: 's3://a/{table}',
      checkpointLocation: 's3://c',
      sink: { format: 'iceberg', table: 'shop.{table}', catalog: { type: 'glue' } },
      lookups: { countries: 's3://a/countries.csv' },
      overrides: { scratch: 'none' },
    },
    both: {
      sources: { a: 's3://a', b: { url: 's3://b', format: 'csv' } },
      transform: 'select * from batch',
      expectations: { has_password: 'password is not null' },
      sinks: { a: { path: 's3://c' }, b: { module: '/hooks/b.js' } },
      quarantine: { path: 's3://d' },
      rescued: 'drop',
    },
  };
  const defaults = { expectEvery: '1 day' };
  const { definitions } = JSON.parse(readFileSync(`${CHART}/values.schema.json`));
  expect(Object.keys(definitions.stream.properties).sort()).toEqual(
    [...Object.keys(stream.shape), 'overrides', 'maxTables'].sort(),
  );
  // biome-ignore lint/suspicious/noTemplateCurlyInString: the config file's variable
  const alerts = { webhook: '${SLACK_WEBHOOK}' };
  const config = parse(render({ ...LEAST, streams, alerts, defaults })('ConfigMap').data['config.yaml']);
  expect([config.streams, config.alerts, config.defaults]).toEqual([streams, alerts, defaults]);
});
