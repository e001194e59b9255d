# The Node example, built from the repository's root.
FROM node:26-bookworm-slim
COPY sdk /onegate/sdk
WORKDIR /onegate/sdk
RUN npm ci && npm run build
COPY examples/node /onegate/examples/node
WORKDIR /onegate/examples/node
# New volumes take their owner from these directories.
RUN npm ci --omit=dev && install -d -o node -g node /data /credentials
USER 1000:1000
ENV HOST=0.0.0.0 DATABASE_FILE=/data/newsroom.db
CMD ["node", "--env-file=/credentials/app.env", "src/server.ts"]
