// Preloaded to break the service on purpose: a create is answered first, and committed later.
import pg from 'pg'

const { query } = pg.Client.prototype
pg.Client.prototype.query = function (sql, ...rest) {
  if (!String(sql).includes('create_orders')) return query.call(this, sql, ...rest)
  this.lateCommit ??= setTimeout(() => {
    this.lateCommit = undefined
    query.call(this, 'COMMIT').catch(() => {})
  }, 200)
  return query.call(this, 'BEGIN').then(() => query.call(this, sql, ...rest))
}
