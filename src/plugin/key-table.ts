import { AsyncResource } from 'node:async_hooks'
import type { Pool } from 'pg'
import { BatchQueue, type Batch } from '../postgres/batch-queue.js'
import { timeLeft, withConnection, type Connection } from '../postgres/connection.js'
import { DatabaseUnavailable } from '../postgres/errors.js'
import { beginAndClaim, KEY_CONSTRAINT, saveAndCommit, type Claim } from './key-table-sql.js'
import { KeyHeld } from '../once/errors.js'
import type { Store } from '../once/once.js'
import { Declined, type Job, type Saved, type SerializedResponse } from './store.js'
import { lendTransaction, type Transaction } from './transaction.js'

/** Each claim holds one of the server's shared lock slots, of which it has 64 for a connection. */
const LARGEST_BATCH = 32

export interface KeyTableOptions {
  pool: Pool
  operation: string
  timeoutMs: number
  batch: boolean
  handle: (job: Job<string>, tx: Transaction) => Promise<SerializedResponse>
}

interface ContextualJob extends Job<string> {
  /** A connection is handed over in another request's async context, which the handler must not see. */
  context: AsyncResource
}

type Answer = (Saved<string> & { kind: 'created' | 'found' | 'declined' }) | 'held' | undefined

/** Keeps an operation's keys in `idempotency_keys`, each saved in the transaction of its handler. */
export function keyTable({
  pool,
  operation,
  timeoutMs,
  batch,
  handle,
}: KeyTableOptions): Store<Job<string>, Saved<string>> {
  /** Runs the handler only for a valid request whose key is new. */
  async function answerTo(job: ContextualJob, claim: Claim, client: Connection): Promise<Answer> {
    if (typeof claim === 'object') return { kind: 'found', input: claim.input, response: claim.response }
    if (job.input === undefined) return undefined
    if (claim === 'held') return claim
    const response = await lendTransaction(client, (tx) => job.context.runInAsyncScope(handle, null, job, tx))
    return { kind: response.status < 300 ? 'created' : 'declined', input: job.input, response }
  }

  /** Answers the jobs one after another, and commits them all or none. */
  async function transact(
    client: Connection,
    { items: jobs, deadline, lockWaitMs }: Batch<ContextualJob>,
  ): Promise<Answer[]> {
    const answers: Answer[] = []
    const writes: [Job<string>, Saved<string>][] = []
    // A handler that shares its transaction with no one may wait for locks as long as it likes.
    const claims = await beginAndClaim(client, operation, jobs, batch ? lockWaitMs : undefined)
    for (const [index, job] of jobs.entries()) {
      if (timeLeft(deadline) <= 0)
        throw new DatabaseUnavailable(new Error('The deadline passed before the handler ran'))
      const answer = await answerTo(job, claims[index] as Claim, client)
      answers.push(answer)
      if (typeof answer !== 'object') continue
      if (answer.kind === 'created') writes.push([job, answer])
      if (answer.kind === 'declined' && jobs.length > 1) throw new Error('A handler declined, so its batch must split')
    }
    await (writes.length > 0 ? saveAndCommit(client, operation, writes) : client.query('ROLLBACK'))
    return answers
  }

  const queue = new BatchQueue<ContextualJob, Answer>({
    run: (next) => withConnection(pool, next.deadline, (client) => transact(client, next)),
    largest: LARGEST_BATCH,
    // A batch spends most of its time waiting for its handlers' round trips.
    mostInFlight: 4,
    // Straight to single jobs, so that another's failure runs a handler again only once.
    parts: LARGEST_BATCH,
    timeoutMs,
  })

  return {
    keyConstraints: [KEY_CONSTRAINT],
    async findOrWrite(job, isRetry) {
      const queued = { context: new AsyncResource('idempotent-handler'), ...job }
      const answer = await queue.add(queued, isRetry || !batch)
      if (answer === 'held') throw new KeyHeld()
      if (!answer || answer.kind === 'declined') throw new Declined(answer?.response)
      return { result: answer, replayed: answer.kind === 'found' }
    },
  }
}
