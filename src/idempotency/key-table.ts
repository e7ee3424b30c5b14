import { AsyncResource } from 'node:async_hooks'
import type { Pool, PoolClient } from 'pg'
import { BatchQueue, earliestDeadline } from '../postgres/batch-queue.js'
import { withConnection } from '../postgres/connection.js'
import { beginAndClaim, KEY_CONSTRAINT, saveAndCommit } from './key-table-sql.js'
import {
  KeyHeld,
  type Call,
  type Job,
  type Result,
  type Saved,
  type SerializedResponse,
  type Storage,
} from './store.js'
import { lendTransaction, type Transaction } from './transaction.js'

/** Each claim holds one of the server's shared lock slots, of which it has 64 for a connection. */
const LARGEST_BATCH = 32

export interface KeyTableOptions {
  pool: Pool
  operation: string
  timeoutMs: number
  batch: boolean
  handle: (call: Call, tx: Transaction) => Promise<SerializedResponse>
}

interface ContextualJob extends Job<string> {
  /** A connection is handed over in another request's async context, which the handler must not see. */
  context: AsyncResource
}

type Answer = Result<string> | 'held' | undefined

/** Keeps an operation's keys in `idempotency_keys`, each saved in the transaction of its handler. */
export function keyTable({ pool, operation, timeoutMs, batch, handle }: KeyTableOptions): Storage<string> {
  /** Runs the handler for each job whose key is new, one after another, and commits them all or none. */
  async function transact(client: PoolClient, jobs: ContextualJob[]): Promise<Answer[]> {
    const answers: Answer[] = []
    const writes: [Call, Saved<string>][] = []
    try {
      const claims = await beginAndClaim(client, operation, jobs, earliestDeadline(jobs))
      for (const [index, job] of jobs.entries()) {
        const [claim, { input }] = [claims[index], job]
        if (typeof claim === 'object') answers[index] = { ...claim, kind: 'found' }
        else if (input === undefined) continue
        else if (claim === 'held') answers[index] = claim
        else {
          const response = await lendTransaction(client, (tx) => job.context.runInAsyncScope(handle, null, job, tx))
          const declined = response.status >= 300
          if (declined && jobs.length > 1) throw new Error('A handler declined, so its batch must be split')
          if (!declined) writes.push([job, { input, response }])
          answers[index] = { input, response, kind: declined ? 'declined' : 'created' }
        }
      }
      await (writes.length > 0 ? saveAndCommit(client, operation, writes) : client.query('ROLLBACK'))
      return answers
    } catch (error) {
      await client.query('ROLLBACK')
      throw error
    }
  }

  const queue = new BatchQueue<ContextualJob, Answer>({
    run: (jobs) => withConnection(pool, earliestDeadline(jobs), (client) => transact(client, jobs)),
    largest: LARGEST_BATCH,
    leastTimeLeftMs: timeoutMs / 8,
  })

  return {
    keyConstraint: KEY_CONSTRAINT,
    timeoutMs,
    async findOrWrite(job, isRetry) {
      const queued = { context: new AsyncResource('idempotent-handler'), ...job }
      const answer = await (batch && !isRetry ? queue.add(queued) : queue.addAside(queued))
      if (answer === 'held') throw new KeyHeld()
      return answer
    },
  }
}
