// What the order routes need from the service that hosts them.
declare module 'fastify' {
  interface FastifyRequest {
    tenant: string
  }
}

export interface OrderMetrics {
  countOutcome: (outcome: string, operation: string) => void
  countHeldFeed: () => void
  observeBatch: (size: number) => void
  watch: (name: string, help: string, read: () => number) => void
}
