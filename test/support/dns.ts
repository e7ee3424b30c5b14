import { createSocket } from 'node:dgram'
import { once } from 'node:events'
import dns from 'dns-packet'

const NO_SUCH_NAME = 3

/** A DNS server on loopback that answers from `records`, a map of names to addresses that the test may change. */
export async function startDns(t, records: Map<string, string>) {
  const socket = createSocket('udp4').on('message', (message, sender) => {
    const { id, questions } = dns.decode(message)
    const [{ name }] = questions
    const data = records.get(name)
    const answer = data ? { answers: [{ type: 'A', name, data }] } : { flags: NO_SUCH_NAME }
    socket.send(dns.encode({ type: 'response', id, questions, ...answer }), sender.port, sender.address)
    socket.emit(`answered ${name}`)
  })
  await once(socket.bind(0, '127.0.0.1'), 'listening')
  t.teardown(() => socket.close())
  return { address: `127.0.0.1:${socket.address().port}`, answered: (name) => once(socket, `answered ${name}`) }
}
