// A portal in short: ask for a role, approve it, and hear by webhook that it is granted.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

import createClient from "openapi-fetch";
import { Webhook } from "standardwebhooks";

import type { components, paths } from "./tenantry.js";

type Event = components["schemas"]["Event"];
type Problem = components["schemas"]["Problem"];

const devFile = process.argv[2];
if (!devFile) throw new Error("Give the path of the dev.json that `server dev --dir DIR` writes.");
const sandbox: { api: string; tokens: Record<"requester" | "approver", string> } = JSON.parse(readFileSync(devFile, "utf8"));

const signIn = (token: string) => createClient<paths>({ baseUrl: sandbox.api, headers: { Authorization: `Bearer ${token}` } });
const requester = signIn(sandbox.tokens.requester);
const approver = signIn(sandbox.tokens.approver);

function must<T>({ data, error }: { data?: T; error?: Problem }): T {
  if (data === undefined) throw new Error(`${error?.code}: ${error?.detail}`);
  return data;
}

// Subscribe to the ends of requests. The secret is shown only now.
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const webhook = must(
  await requester.POST("/v1/webhooks", {
    body: {
      url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/events`,
      types: ["tenantry.request.succeeded", "tenantry.request.failed", "tenantry.request.canceled"],
    },
  }),
);

// Verify the body as it came, before believing anything in it.
const verifier = new Webhook(webhook.secret ?? "");
server.on("request", async (call: IncomingMessage, answer: ServerResponse) => {
  try {
    const event = verifier.verify(await text(call), call.headers as Record<string, string>) as Event;
    answer.writeHead(204).end(() => server.emit(`ended ${event.subject}`, event));
  } catch {
    answer.writeHead(401).end();
  }
});

try {
  const request = must(
    await requester.POST("/v1/requests", {
      params: { header: { "Idempotency-Key": randomUUID() } },
      body: {
        tenantId: "dddddddd-0000-4000-8000-000000000000",
        reason: "On call this week",
        expiresIn: "P7D",
        roleAssignment: {
          scope: "/subscriptions/dddddddd-1111-4000-8000-000000000001/resourceGroups/rg-app",
          principalId: randomUUID(),
          principalType: "User",
          roleName: "Contributor",
        },
      },
    }),
  );
  console.log(`Requested ${request.id}: ${request.status}`);

  const id = request.id ?? ""; // only a dry run has none
  const ended = once(server, `ended ${id}`, { signal: AbortSignal.timeout(60_000) });
  const approved = must(
    await approver.POST("/v1/requests/{id}/approve", { params: { path: { id } }, body: { planHash: request.plan.hash } }),
  );
  console.log(`Approved: ${approved.status}`);

  const [event] = (await ended) as [Event];
  console.log(`Received and verified ${event.type}`);
  if (event.type !== "tenantry.request.succeeded") throw new Error(event.data.error?.message);
} finally {
  await requester.DELETE("/v1/webhooks/{id}", { params: { path: { id: webhook.id } } });
  server.close();
}
