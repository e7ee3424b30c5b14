ARG BASE_IMAGE=docker.io/library/node:26-bookworm-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json ./
# Behind a proxy with its own certificate authority, build with --secret id=ca,src=FILE.
RUN --mount=type=secret,id=ca \
    if [ -f /run/secrets/ca ]; then export NODE_EXTRA_CA_CERTS=/run/secrets/ca; fi \
    && npm ci --ignore-scripts --no-audit
COPY tsconfig.json ./
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --offline

FROM ${BASE_IMAGE}
WORKDIR /app
ENV NODE_ENV=production HOST=0.0.0.0 PORT=3000
# Under load V8 would let its young generation grow larger, with no gain in speed, and only a start can set the limit.
ENV NODE_OPTIONS=--max-semi-space-size=16
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY --chown=1000:1000 package.json ./
COPY --chown=1000:1000 migrations migrations
COPY --chown=1000:1000 sql sql
# A number, so that Kubernetes can verify that it is not root.
USER 1000:1000
EXPOSE 3000
HEALTHCHECK --interval=5s --timeout=4s --start-period=30s \
    CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.PORT}/readyz`).then(({ ok }) => process.exit(ok ? 0 : 1))"]
# No shell and no npm in between, so SIGTERM reaches the service.
ENTRYPOINT ["node", "dist/cli.js"]
CMD ["serve"]
