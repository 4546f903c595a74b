// The TypeScript SDK's authorization server, and an MCP server on another origin that demands its tokens.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

import { InvalidGrantError, InvalidTokenError } from "@modelcontextprotocol/sdk/server/auth/errors.js";
import { requireBearerAuth } from "@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js";
import {
  createOAuthMetadata,
  getOAuthProtectedResourceMetadataUrl,
  mcpAuthMetadataRouter,
  mcpAuthRouter,
} from "@modelcontextprotocol/sdk/server/auth/router.js";
import { createMcpExpressApp } from "@modelcontextprotocol/sdk/server/express.js";

import { streamableHttp } from "./transports.mjs";
import { serveHttp } from "./loopback.mjs";

/** @import { IncomingMessage, ServerResponse } from "node:http" */
/** @import { AuthorizationParams, OAuthServerProvider } from "@modelcontextprotocol/sdk/server/auth/provider.js" */
/** @import { OAuthClientInformationFull as Registration } from "@modelcontextprotocol/sdk/shared/auth.js" */
/** @import { MakeServer } from "./transports.mjs" */
/** @typedef {AuthorizationParams & { clientId: string }} Grant */

const LIFETIME_SECONDS = 3600;
// Long enough that processes which did not wait for each other would refresh at the same time.
const REFRESH_MS = 200;

/**
 * Its user agrees to everything at once. A code or a refresh token works one time.
 * @implements {OAuthServerProvider}
 */
class OAuthProvider {
  /** @type {Map<string, Registration>} */
  clients = new Map();
  /** @type {Map<string, Grant>} */
  codes = new Map();
  /** @type {Map<string, Grant>} */
  accessTokens = new Map();
  /** @type {Map<string, Grant>} */
  refreshTokens = new Map();
  /** @type {string[]} Every token, spent or not. */
  issued = [];
  /** @type {string[]} The token of each attempt to refresh. */
  refreshes = [];

  clientsStore = {
    getClient: (/** @type {string} */ id) => this.clients.get(id),
    registerClient: (/** @type {any} */ client) => {
      this.clients.set(client.client_id, client);
      return client;
    },
  };

  /** @type {OAuthServerProvider["authorize"]} */
  async authorize({ client_id: clientId }, params, response) {
    const code = randomUUID();
    this.codes.set(code, { ...params, clientId });
    response.redirect(`${params.redirectUri}?${new URLSearchParams({ code, state: params.state ?? "" })}`);
  }

  /** @type {OAuthServerProvider["challengeForAuthorizationCode"]} */
  async challengeForAuthorizationCode(_, code) {
    return this.codes.get(code)?.codeChallenge ?? "";
  }

  /** @type {OAuthServerProvider["exchangeAuthorizationCode"]} */
  async exchangeAuthorizationCode(client, code, _, redirectUri, resource) {
    if (this.codes.get(code)?.redirectUri !== redirectUri) throw new InvalidGrantError("Another redirect");
    return this.#exchange(this.codes, code, client, resource);
  }

  /** @type {OAuthServerProvider["exchangeRefreshToken"]} */
  async exchangeRefreshToken(client, token, _, resource) {
    this.refreshes.push(token);
    await sleep(REFRESH_MS);
    return this.#exchange(this.refreshTokens, token, client, resource);
  }

  /** @type {OAuthServerProvider["verifyAccessToken"]} */
  async verifyAccessToken(token) {
    const grant = this.accessTokens.get(token);
    if (!grant) throw new InvalidTokenError("Unknown or expired");
    const { clientId, scopes = [], resource } = grant;
    return { token, clientId, scopes, resource, expiresAt: Date.now() / 1000 + LIFETIME_SECONDS };
  }

  /** @type {NonNullable<OAuthServerProvider["revokeToken"]>} */
  async revokeToken(_, { token }) {
    this.accessTokens.delete(token);
    this.refreshTokens.delete(token);
  }

  /**
   * @param {Map<string, Grant>} grants
   * @param {string} key
   * @param {Registration} client
   * @param {URL} [resource]
   */
  #exchange(grants, key, client, resource) {
    const grant = grants.get(key);
    if (grant?.clientId !== client.client_id) throw new InvalidGrantError("Unknown or spent");
    if (grant.resource?.href !== resource?.href) throw new InvalidGrantError("Another resource");
    grants.delete(key);
    const access = randomUUID();
    const refresh = randomUUID();
    this.accessTokens.set(access, grant);
    this.refreshTokens.set(refresh, grant);
    this.issued.push(access, refresh);
    return {
      token_type: "Bearer",
      access_token: access,
      refresh_token: refresh,
      expires_in: LIFETIME_SECONDS,
    };
  }
}

/** An Express application on loopback. A path in `redirects` gets 307. */
async function serveApplication() {
  const app = createMcpExpressApp();
  /** @type {Map<string, string>} */
  const redirects = new Map();
  const site = await serveHttp((request, response) => {
    const location = redirects.get(request.url ?? "");
    if (location) response.writeHead(307, { location }).end();
    else app(request, response);
  });
  return { ...site, app, redirects };
}

/** @param {MakeServer} makeServer */
export async function serveWithOAuth(makeServer) {
  const [authServer, server] = await Promise.all([serveApplication(), serveApplication()]);
  const provider = new OAuthProvider();
  const resourceServerUrl = new URL("/mcp", server.origin);
  const options = { provider, issuerUrl: new URL(authServer.origin), resourceServerUrl };
  authServer.app.use(mcpAuthRouter(options));

  // The SDK reads this list at each request, so a test can add to it.
  const requiredScopes = ["berths"];
  const resourceMetadataUrl = getOAuthProtectedResourceMetadataUrl(resourceServerUrl);
  const { handle } = streamableHttp(makeServer);
  server.app.use(mcpAuthMetadataRouter({ oauthMetadata: createOAuthMetadata(options), resourceServerUrl }));
  server.app.use(
    "/mcp",
    requireBearerAuth({
      verifier: provider,
      requiredScopes,
      resourceMetadataUrl,
      expectedResource: resourceServerUrl,
    }),
    (/** @type {IncomingMessage & { body: unknown }} */ request, /** @type {ServerResponse} */ response) =>
      handle(request, response, request.body),
  );

  function close() {
    authServer.close();
    server.close();
  }
  return { url: resourceServerUrl.href, provider, authServer, server, requiredScopes, close };
}
