/** What each route takes and gives, read from the generated types. */
import type { components, paths } from "./schema.js";

export type Schemas = components["schemas"];
export type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";

type Operation<M extends Method, P extends keyof paths> = paths[P][Lowercase<M>];
export type Path<M extends Method> = { [P in keyof paths]: Operation<M, P> extends undefined ? never : P }[keyof paths];

type Body<O> = O extends { requestBody: { content: infer C } }
  ? { body: C extends { "application/json": infer Json } ? Json : Blob }
  : { body?: never };
type Parameters<O> = O extends { parameters: infer All } ? Omit<All, "header" | "cookie"> : never;
export type Input<M extends Method, P extends keyof paths> = Parameters<Operation<M, P>> & Body<Operation<M, P>>;
/** The input, which may be left out where nothing in it is required. */
export type Arguments<I> = Record<string, never> extends I ? [input?: I] : [input: I];

type Content<R> = R extends { content: infer C } ? (C extends { "application/json": infer Json } ? Json : string) : undefined;
export type Output<M extends Method, P extends keyof paths> =
  Operation<M, P> extends { responses: infer R } ? Content<R[Exclude<keyof R, "default">]> : never;

export type Item<P extends keyof paths> = Output<"GET", P> extends { data: (infer One)[] } ? One : never;
export type ListPath = { [P in Path<"GET">]: [Item<P>] extends [never] ? never : P }[Path<"GET">];
