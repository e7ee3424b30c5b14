// A real API server judges the manifests. There is no node, so no pod runs.
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { freePort, launch, needs, run, scratchFolder } from '../support/programs.ts'
import { ROOT } from '../support/service.ts'

/** Starts etcd and kube-apiserver on loopback, and returns the environment in which kubectl reaches them. */
async function startApiServer(t, cwd) {
  const [store, peers, port] = [await freePort(), await freePort(), await freePort()]
  const etcd = launch(
    'etcd',
    [
      `--listen-client-urls=http://127.0.0.1:${store}`,
      `--advertise-client-urls=http://127.0.0.1:${store}`,
      `--listen-peer-urls=http://127.0.0.1:${peers}`,
      `--initial-advertise-peer-urls=http://127.0.0.1:${peers}`,
      `--initial-cluster=default=http://127.0.0.1:${peers}`,
    ],
    { cwd },
  )
  await run('openssl', ['genrsa', '-out', 'accounts.key'], { cwd })
  writeFileSync(join(cwd, 'tokens.csv'), 'test-token,test,test,system:masters\n')
  const server = launch(
    'kube-apiserver',
    [
      `--etcd-servers=http://127.0.0.1:${store}`,
      `--secure-port=${port}`,
      '--bind-address=127.0.0.1',
      '--advertise-address=127.0.0.1',
      '--endpoint-reconciler-type=none',
      '--cert-dir=.',
      '--token-auth-file=tokens.csv',
      '--service-cluster-ip-range=10.0.0.0/24',
      '--service-account-issuer=test',
      '--service-account-key-file=accounts.key',
      '--service-account-signing-key-file=accounts.key',
    ],
    { cwd },
  )
  t.teardown(() => Promise.all([server.stop('SIGKILL'), etcd.stop('SIGKILL')]))

  const env = { HOME: cwd, KUBECONFIG: join(cwd, 'kubeconfig') }
  const config = {
    clusters: [
      { name: 'test', cluster: { server: `https://127.0.0.1:${port}`, 'certificate-authority': 'apiserver.crt' } },
    ],
    users: [{ name: 'test', user: { token: 'test-token' } }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test', namespace: 'orders' } }],
    'current-context': 'test',
  }
  writeFileSync(env.KUBECONFIG, JSON.stringify(config))
  await server.ready(() => run('kubectl', ['get', '--raw=/readyz'], { env }).catch(() => false))
  return env
}

t.test("the manual's steps, on an API server", needs('kubectl', 'kube-apiserver', 'etcd', 'openssl'), async (t) => {
  const cwd = scratchFolder()
  const env = await startApiServer(t, cwd)
  const kubectl = (...args) => run('kubectl', [...args, '--warnings-as-errors'], { cwd, env })

  const manual = readFileSync(`${ROOT}docs/kubernetes.md`, 'utf8')
  const blocks = (language) =>
    [...manual.matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, 'gs'))].map(([, text]) => text)
  cpSync(`${ROOT}deploy`, join(cwd, 'deploy'), { recursive: true })
  mkdirSync(join(cwd, 'production'))
  writeFileSync(join(cwd, 'production/kustomization.yaml'), blocks('yaml')[0])
  const steps = blocks('sh').filter((block) => /kubectl (create|apply)/.test(block))
  const urls = { OWNER_URL: 'postgres://owner@database/orders', SERVICE_URL: 'postgres://service@database/orders' }
  t.notMatch(await run('sh', ['-euc', steps.join('')], { cwd, env: { ...env, ...urls } }), 'Warning')

  const { items } = JSON.parse(await kubectl('get', 'deploy,job,service,pdb,secret,configmap', '--output=json'))
  const all = (...kinds) => items.filter(({ kind }) => kinds.includes(kind))
  const templates = Object.fromEntries(
    all('Deployment', 'Job').map(({ metadata, spec }) => [metadata.name, spec.template]),
  )
  t.strictSame(Object.keys(templates), ['orders', 'orders-gateway', 'orders-migrate'])

  t.test('the restricted level admits each pod, and refuses it without its security context', async (t) => {
    // A cluster's controller manager makes this account.
    await kubectl('create', 'serviceaccount', 'default')
    const admit = (name, spec) => {
      writeFileSync(join(cwd, 'pod.json'), JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { name }, spec }))
      return kubectl('create', '--filename=pod.json', '--dry-run=server')
    }
    for (const [name, { spec }] of Object.entries<any>(templates)) {
      t.match(await admit(name, spec), `pod/${name} created`)
      await t.rejects(admit(name, { ...spec, securityContext: {} }), { message: /violates PodSecurity "restricted/ })
    }
  })

  t.test('each service and budget selects its own pods alone', async (t) => {
    for (const { kind, metadata, spec } of all('Service', 'PodDisruptionBudget')) {
      const wanted = Object.entries(spec.selector.matchLabels ?? spec.selector)
      const selected = Object.keys(templates).filter((name) =>
        wanted.every(([label, value]) => templates[name].metadata.labels[label] === value),
      )
      t.strictSame(selected, [metadata.name], `${kind} ${metadata.name}`)
    }
  })

  t.test('every secret and config map that a pod names is there', async (t) => {
    const find = (kind, name) => all(kind).find(({ metadata }) => metadata.name === name)
    JSON.stringify(templates, (field, value) => {
      if (field === 'secretKeyRef') t.ok(find('Secret', value.name)?.data[value.key], `${value.name}: ${value.key}`)
      if (field === 'secretName') t.ok(find('Secret', value), value)
      if (field === 'configMapRef' || field === 'configMap') t.ok(find('ConfigMap', value.name), value.name)
      return value
    })
  })

  t.test('a later release applies over it', async (t) => {
    writeFileSync(join(cwd, 'production/kustomization.yaml'), blocks('yaml')[0].replace(/newTag: .*/, 'newTag: later'))
    const output = await run('sh', ['-euc', steps.at(-1)], { cwd, env })
    t.match(output, 'job.batch/orders-migrate created')
    t.match(output, 'deployment.apps/orders configured')
  })
})
