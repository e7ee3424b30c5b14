// Generated from openapi/openapi.json by `npm run generate`.

export interface paths {
    "/orders": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * List orders
         * @description Ids can commit out of order, so a cursor is not a change feed. Start each sweep without one.
         */
        get: operations["listOrders"];
        put?: never;
        /**
         * Create an order
         * @description The first request with a key gets 201. Every later one gets 200 and the same order, whatever its body.
         */
        post: operations["createOrder"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/orders/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Get an order
         * @description Shows the order as it is now, where a replay shows it as it was first answered.
         */
        get: operations["getOrder"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/orders/{id}/complete": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Complete a pending order
         * @description Takes no input. The key that closed the order replays; any other gets 409 `order-closed`.
         */
        post: operations["completeOrder"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/orders/{id}/cancel": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Cancel a pending order
         * @description Takes no input. The key that closed the order replays; any other gets 409 `order-closed`.
         */
        post: operations["cancelOrder"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
}
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        /**
         * NewOrder
         * @description One line of a cart.
         */
        NewOrder: {
            /**
             * @description What is ordered. It is trimmed.
             * @example Widget
             */
            item: string;
            /**
             * Format: int32
             * @description How many.
             * @example 3
             */
            quantity: number;
            /**
             * Format: double
             * @description The price of one, with at most 4 decimals. Times the quantity, it must be below 10^11.
             * @example 19.99
             */
            price: number;
            /**
             * @description Three letters, in any case.
             * @example EUR
             */
            currency?: string | null;
            /**
             * @description Your own cart or invoice number. It is trimmed, and need not be unique.
             * @example cart-1042
             */
            reference?: string | null;
        };
        /**
         * Order
         * @description A stored order.
         */
        Order: {
            /**
             * Format: int64
             * @description Ids have gaps, and can commit out of order.
             * @example 1
             */
            id: number;
            /**
             * @description The key that created it.
             * @example checkout-1042-line-1
             */
            idempotency_key: string;
            /**
             * @description What is ordered.
             * @example Widget
             */
            item: string;
            /**
             * Format: int32
             * @description How many.
             * @example 3
             */
            quantity: number;
            /**
             * Format: double
             * @description The price of one.
             * @example 19.99
             */
            price: number;
            /**
             * Format: double
             * @description Exactly price × quantity.
             * @example 59.97
             */
            total_price: number;
            /**
             * @description In upper case.
             * @example EUR
             */
            currency?: string;
            /**
             * @description Your cart or invoice number.
             * @example cart-1042
             */
            reference?: string;
            /**
             * @description `pending`, `completed` or `cancelled`. Later releases may add values.
             * @example pending
             */
            status: string;
            /**
             * Format: date-time
             * @description In UTC.
             */
            created_at: string;
            /**
             * Format: date-time
             * @description In UTC, once the order is closed.
             */
            closed_at?: string;
        };
        /**
         * FieldError
         * @description One invalid field.
         */
        FieldError: {
            /** @description The field or parameter. Nested names are joined by dots. */
            field: string;
            /** @description What is wrong, such as `required`, `unknown`, `wrong-type` or `too-small`. */
            code: string;
            /** @description The rule that the field must meet. */
            message: string;
        };
        /**
         * Problem
         * @description An error, as RFC 9457 problem details.
         */
        Problem: {
            /** @description `urn:idempotent-orders:problem:`, then the code. */
            type: string;
            /** @description The kind of problem, in words. */
            title: string;
            /** @description The HTTP status. */
            status: number;
            /** @description The cause and the fix. */
            detail: string;
            /** @description The kind of problem, for programs. Later releases may add values. */
            code: string;
            /** @description Finds the request in the logs. */
            request_id: string;
            /** @description With `validation-failed`: up to 20 fields. */
            errors?: components["schemas"]["FieldError"][];
            /** @description With `order-closed`: the status of the order. */
            order_status?: string;
        };
        /**
         * OrderPage
         * @description One page of orders.
         */
        OrderPage: {
            /** @description The orders, by id. */
            data: components["schemas"]["Order"][];
            /** @description Repeat the query with this as `cursor` for the next page. `null` on the last page. */
            next_cursor: string | null;
        };
    };
    responses: never;
    parameters: never;
    requestBodies: never;
    headers: never;
    pathItems: never;
}
export type $defs = Record<string, never>;
export interface operations {
    listOrders: {
        parameters: {
            query?: {
                /** @description Orders on a page. */
                limit?: number;
                /** @description The `next_cursor` of the page before. */
                cursor?: string;
                /** @description The order of ids. */
                direction?: "asc" | "desc";
                /** @description Only orders with this status. */
                status?: "pending" | "completed" | "cancelled";
                /** @description Only orders with this reference. */
                reference?: string;
                /** @description Only the order made by this key. */
                idempotency_key?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description A page of orders. */
            200: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["OrderPage"];
                };
            };
            /** @description `malformed-request`: The request cannot be read. */
            400: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `unauthorized`: The caller is not authenticated. */
            401: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `validation-failed`: The request has invalid fields. */
            422: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `internal-error`: The server failed. */
            500: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `unavailable`: The service is unavailable. */
            503: {
                headers: {
                    /** @description Seconds to wait before sending the same request again. */
                    "Retry-After"?: number;
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    createOrder: {
        parameters: {
            query?: never;
            header: {
                /** @description New for each new request, and the same for its retries: 1 to 255 printable ASCII characters. */
                "Idempotency-Key": string;
                /** @description `handling=strict` answers 422 when the key was first used with different input. */
                Prefer?: string;
            };
            path?: never;
            cookie?: never;
        };
        /** @description One line of a cart. */
        requestBody: {
            content: {
                "application/json": components["schemas"]["NewOrder"];
            };
        };
        responses: {
            /** @description A replay of the first answer to this key. */
            200: {
                headers: {
                    /** @description The order's path. */
                    Location?: string;
                    /** @description `true` when this is the saved answer to an earlier request. */
                    "Idempotent-Replayed"?: string;
                    /** @description `true` when that earlier request had different input. */
                    "Idempotent-Mismatch"?: string;
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Order"];
                };
            };
            /** @description The new order, committed. */
            201: {
                headers: {
                    /** @description The order's path. */
                    Location?: string;
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Order"];
                };
            };
            /** @description `malformed-request`: The request cannot be read. */
            400: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `unauthorized`: The caller is not authenticated. */
            401: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `conflict`: Another transaction holds this key. */
            409: {
                headers: {
                    /** @description Seconds to wait before sending the same request again. */
                    "Retry-After"?: number;
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `payload-too-large`: The body is too large. */
            413: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `unsupported-media-type`: The body is not application/json. */
            415: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `missing-idempotency-key`: The Idempotency-Key header is missing. `invalid-idempotency-key`: The Idempotency-Key header is invalid. `idempotency-key-reused`: The key was used for a different request. `validation-failed`: The request has invalid fields. */
            422: {
                headers: {
                    /** @description With `idempotency-key-reused`: the first answer's Location, if it had one. */
                    Location?: string;
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `internal-error`: The server failed. */
            500: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `unavailable`: The service is unavailable. */
            503: {
                headers: {
                    /** @description Seconds to wait before sending the same request again. */
                    "Retry-After"?: number;
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    getOrder: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /**
                 * @description The order's id.
                 * @example 1
                 */
                id: number;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The order. */
            200: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Order"];
                };
            };
            /** @description `malformed-request`: The request cannot be read. */
            400: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `unauthorized`: The caller is not authenticated. */
            401: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `not-found`: There is no such resource. */
            404: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `internal-error`: The server failed. */
            500: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `unavailable`: The service is unavailable. */
            503: {
                headers: {
                    /** @description Seconds to wait before sending the same request again. */
                    "Retry-After"?: number;
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    completeOrder: {
        parameters: {
            query?: never;
            header: {
                /** @description New for each new request, and the same for its retries: 1 to 255 printable ASCII characters. */
                "Idempotency-Key": string;
                /** @description `handling=strict` answers 422 when the key was first used with different input. */
                Prefer?: string;
            };
            path: {
                /**
                 * @description The order's id.
                 * @example 1
                 */
                id: number;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The order, now completed. */
            200: {
                headers: {
                    /** @description The order's path. */
                    Location?: string;
                    /** @description `true` when this is the saved answer to an earlier request. */
                    "Idempotent-Replayed"?: string;
                    /** @description `true` when that earlier request had different input. */
                    "Idempotent-Mismatch"?: string;
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Order"];
                };
            };
            /** @description `malformed-request`: The request cannot be read. */
            400: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `unauthorized`: The caller is not authenticated. */
            401: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `not-found`: There is no such resource. */
            404: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `conflict`: Another transaction holds this key. `order-closed`: The order is no longer pending. */
            409: {
                headers: {
                    /** @description Seconds to wait before sending the same request again. */
                    "Retry-After"?: number;
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `payload-too-large`: The body is too large. */
            413: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `unsupported-media-type`: The body is not application/json. */
            415: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `missing-idempotency-key`: The Idempotency-Key header is missing. `invalid-idempotency-key`: The Idempotency-Key header is invalid. `idempotency-key-reused`: The key was used for a different request. `validation-failed`: The request has invalid fields. */
            422: {
                headers: {
                    /** @description With `idempotency-key-reused`: the first answer's Location, if it had one. */
                    Location?: string;
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `internal-error`: The server failed. */
            500: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `unavailable`: The service is unavailable. */
            503: {
                headers: {
                    /** @description Seconds to wait before sending the same request again. */
                    "Retry-After"?: number;
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
    cancelOrder: {
        parameters: {
            query?: never;
            header: {
                /** @description New for each new request, and the same for its retries: 1 to 255 printable ASCII characters. */
                "Idempotency-Key": string;
                /** @description `handling=strict` answers 422 when the key was first used with different input. */
                Prefer?: string;
            };
            path: {
                /**
                 * @description The order's id.
                 * @example 1
                 */
                id: number;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The order, now cancelled. */
            200: {
                headers: {
                    /** @description The order's path. */
                    Location?: string;
                    /** @description `true` when this is the saved answer to an earlier request. */
                    "Idempotent-Replayed"?: string;
                    /** @description `true` when that earlier request had different input. */
                    "Idempotent-Mismatch"?: string;
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Order"];
                };
            };
            /** @description `malformed-request`: The request cannot be read. */
            400: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `unauthorized`: The caller is not authenticated. */
            401: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `not-found`: There is no such resource. */
            404: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `conflict`: Another transaction holds this key. `order-closed`: The order is no longer pending. */
            409: {
                headers: {
                    /** @description Seconds to wait before sending the same request again. */
                    "Retry-After"?: number;
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `payload-too-large`: The body is too large. */
            413: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `unsupported-media-type`: The body is not application/json. */
            415: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `missing-idempotency-key`: The Idempotency-Key header is missing. `invalid-idempotency-key`: The Idempotency-Key header is invalid. `idempotency-key-reused`: The key was used for a different request. `validation-failed`: The request has invalid fields. */
            422: {
                headers: {
                    /** @description With `idempotency-key-reused`: the first answer's Location, if it had one. */
                    Location?: string;
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `internal-error`: The server failed. */
            500: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
            /** @description `unavailable`: The service is unavailable. */
            503: {
                headers: {
                    /** @description Seconds to wait before sending the same request again. */
                    "Retry-After"?: number;
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/problem+json": components["schemas"]["Problem"];
                };
            };
        };
    };
}
