export { nodeListener } from "./listener.js";
export { type Middleware, oneMiddleware } from "./middleware.js";
