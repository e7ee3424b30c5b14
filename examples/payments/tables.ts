import { integer, pgTable, serial, text } from 'drizzle-orm/pg-core'

export const customers = pgTable('customers', { id: text().primaryKey(), token: text().notNull() })

export const payments = pgTable('payments', {
  id: serial().primaryKey(),
  customer: text().notNull(),
  charge: text().notNull(),
  status: text({ enum: ['paid', 'declined'] }).notNull(),
  amount: integer().notNull(),
  refunded: integer().notNull().default(0),
})
