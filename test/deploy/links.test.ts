import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { basename, join, posix } from 'node:path'
import t from 'tap'
import { needs, run, scratchFolder } from '../support/programs.ts'
import { ROOT } from '../support/service.ts'

/** A page without its code blocks, in which brackets and "#" mean other things. */
const proseOf = (path) => readFileSync(ROOT + path, 'utf8').replace(/^ *```.*?^ *```/gms, '')

/** The anchors that GitHub and npm give a page's headings. */
const anchorsOf = (path) =>
  (proseOf(path).match(/(?<=^#+ ).+/gm) ?? []).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  )

t.test('the packed package', needs('npm'), async (t) => {
  // A copy with no scripts, so that packing builds nothing, and with a secret such as deploy/up.sh writes.
  const cwd = scratchFolder()
  cpSync(ROOT, cwd, { recursive: true, filter: (path) => !['.git', 'node_modules', 'data'].includes(basename(path)) })
  const manifest = JSON.parse(readFileSync(`${ROOT}package.json`, 'utf8'))
  writeFileSync(join(cwd, 'package.json'), JSON.stringify({ ...manifest, scripts: {} }))
  mkdirSync(join(cwd, 'deploy/secrets'), { recursive: true })
  writeFileSync(join(cwd, 'deploy/secrets/service.env'), '')
  const [{ files }] = JSON.parse(await run('npm', ['pack', '--dry-run', '--json', '--offline', '--silent'], { cwd }))
  const packed: string[] = files.map(({ path }) => path)

  t.test('has the target of every relative link in its pages', async (t) => {
    const links = packed
      .filter((path) => path.endsWith('.md'))
      .flatMap((page) =>
        (proseOf(page).match(/(?<=\]\(|^\[.+\]: |(src|href)=")[^\s)"]+/gm) ?? []).map((link) => ({ page, link })),
      )
      .filter(({ link }) => !/^\w+:/.test(link))
    const broken = links.filter(({ page, link }) => {
      const [path, anchor] = link.split('#')
      const target = path ? posix.join(posix.dirname(page), path).replace(/\/$/, '') : page
      if (!packed.some((file) => file === target || file.startsWith(`${target}/`))) return true
      return anchor && target.endsWith('.md') && !anchorsOf(target).includes(anchor)
    })
    t.ok(links.length > 0)
    t.strictSame(
      broken.map(({ page, link }) => `${page}: ${link}`),
      [],
    )
  })

  t.test("has none of a deployment's secrets", async (t) => {
    t.strictSame(
      packed.filter((path) => path.startsWith('deploy/secrets')),
      [],
    )
  })
})
