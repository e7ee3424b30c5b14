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
         * @description Ids can commit out of order, so a list may pass a new order by. To miss none, follow `/events`.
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
    "/events": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Follow every change
         * @description A reader that follows `next_cursor` gets every committed change once, and each order's in order.
         */
        get: operations["listEvents"];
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
         * @description May give a reason. The key that closed the order replays; any other gets 409 `order-closed`.
         */
        post: operations["cancelOrder"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/orders/{id}/redact": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Erase a closed order's text
         * @description Takes no input. Amounts, times and keys stay, so a late retry makes no new order. It cannot be undone.
         */
        post: operations["redactOrder"];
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
         * NewLine
         * @description One line of a new order.
         */
        NewLine: {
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
             * @description The price of one, with at most 4 decimals. The order's total must be below 10^11.
             * @example 19.99
             */
            price: number;
            /**
             * @description Your own code for the item. It is trimmed.
             * @example W-1
             */
            sku?: string | null;
        };
        /**
         * NewCart
         * @description An order with any number of lines.
         */
        NewCart: {
            /** @description They are kept in this order. */
            lines: components["schemas"]["NewLine"][];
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
            /**
             * @description Your own id for the customer. It is trimmed.
             * @example customer-17
             */
            customer?: string | null;
            /**
             * @description Up to 50 names and values of your own. They are not trimmed.
             * @example {
             *       "payment": "pi_1"
             *     }
             */
            metadata?: {
                [key: string]: string;
            } | null;
        };
        /**
         * NewOneLineOrder
         * @description The same request as `lines` with this one line.
         */
        NewOneLineOrder: {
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
             * @description The price of one, with at most 4 decimals. The order's total must be below 10^11.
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
            /**
             * @description Your own id for the customer. It is trimmed.
             * @example customer-17
             */
            customer?: string | null;
            /**
             * @description Up to 50 names and values of your own. They are not trimmed.
             * @example {
             *       "payment": "pi_1"
             *     }
             */
            metadata?: {
                [key: string]: string;
            } | null;
        };
        /**
         * NewOrder
         * @description An order, which is stored whole or not at all.
         */
        NewOrder: components["schemas"]["NewCart"] | components["schemas"]["NewOneLineOrder"];
        /**
         * Line
         * @description One line of an order.
         */
        Line: {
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
             * @description Your code for the item.
             * @example W-1
             */
            sku?: string;
            /**
             * Format: double
             * @description Exactly price × quantity.
             * @example 59.97
             */
            total_price: number;
        };
        /**
         * Order
         * @description A stored order. It has `item`, `quantity` and `price` if it has exactly one line.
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
             * @example checkout-1042
             */
            idempotency_key: string;
            /**
             * @description What is ordered.
             * @example Widget
             */
            item?: string;
            /**
             * Format: int32
             * @description How many.
             * @example 3
             */
            quantity?: number;
            /**
             * Format: double
             * @description The price of one.
             * @example 19.99
             */
            price?: number;
            /** @description In the order in which they were sent. */
            lines: components["schemas"]["Line"][];
            /**
             * Format: double
             * @description The exact sum of the lines.
             * @example 59.97
             */
            total_price: number;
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
             * @description Your id for the customer.
             * @example customer-17
             */
            customer?: string;
            /**
             * @description Your own names and values.
             * @example {
             *       "payment": "pi_1"
             *     }
             */
            metadata?: {
                [key: string]: string;
            };
            /**
             * Format: date-time
             * @description In UTC, once the order is closed.
             */
            closed_at?: string;
            /**
             * @description If the cancel gave one.
             * @example Out of stock
             */
            cancel_reason?: string;
            /**
             * Format: date-time
             * @description In UTC, once the order is redacted.
             */
            redacted_at?: string;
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
         * @example {
         *       "type": "urn:idempotent-orders:problem:validation-failed",
         *       "title": "The request has invalid fields",
         *       "status": 422,
         *       "detail": "lines.0.price must have at most 4 decimals.",
         *       "code": "validation-failed",
         *       "request_id": "3f47325a-e49e-4be3-9011-81f013fd532e",
         *       "errors": [
         *         {
         *           "field": "lines.0.price",
         *           "code": "too-precise",
         *           "message": "must have at most 4 decimals"
         *         }
         *       ]
         *     }
         */
        Problem: {
            /** @description A URN that ends with the code. */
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
            /** @description The orders. */
            data: components["schemas"]["Order"][];
            /** @description Repeat the query with this as `cursor` for the next page. Only `null` means the end. */
            next_cursor: string | null;
        };
        /**
         * OrderEvent
         * @description One change, with its order as it is now.
         */
        OrderEvent: {
            /** @description The same on every read. As a `cursor`, it resumes just after this event. */
            id: string;
            /**
             * @description `order.created`, `order.completed`, `order.cancelled` or `order.redacted`. Later releases may add values.
             * @example order.created
             */
            type: string;
            /**
             * Format: date-time
             * @description When the change was made, in UTC.
             */
            created_at: string;
            order: components["schemas"]["Order"];
        };
        /**
         * EventPage
         * @description One page of events.
         */
        EventPage: {
            /** @description The events, oldest first. */
            data: components["schemas"]["OrderEvent"][];
            /** @description Where to ask next, even after an empty page. */
            next_cursor: string;
            /** @description Whether later events exist already. */
            has_more: boolean;
        };
        /**
         * Cancellation
         * @description It may be left out.
         */
        Cancellation: {
            /**
             * @description Why. It is trimmed.
             * @example Out of stock
             */
            reason?: string | null;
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
                /** @description The most that a page holds. It ends sooner once it has passed about 1 MiB. */
                limit?: number;
                /** @description The `next_cursor` of the page before. */
                cursor?: string;
                /** @description By id, or with a time bound by `created_at` and then id. */
                direction?: "asc" | "desc";
                /** @description Only orders with this status. */
                status?: "pending" | "completed" | "cancelled";
                /** @description Only orders with this reference. */
                reference?: string;
                /** @description Only the order made by this key. */
                idempotency_key?: string;
                /** @description Only orders of this customer. */
                customer?: string;
                /** @description Only orders created at or after this. An RFC 3339 time with an offset, or a date for its midnight in UTC. */
                created_from?: string;
                /** @description Only orders created before this. An RFC 3339 time with an offset, or a date for its midnight in UTC. */
                created_before?: string;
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
        /** @description An order, which is stored whole or not at all. */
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
            /** @description `unavailable`: The service is unavailable. `unavailable`: The service is unavailable. */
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
                /** @description The order's id. */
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
    listEvents: {
        parameters: {
            query?: {
                /** @description The most that a page holds. It ends sooner once it has passed about 1 MiB. */
                limit?: number;
                /** @description The `next_cursor` of the page before. */
                cursor?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description A page of events. */
            200: {
                headers: {
                    /** @description The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one. */
                    "X-Request-Id"?: string;
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["EventPage"];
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
                /** @description The order's id. */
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
            /** @description `unavailable`: The service is unavailable. `unavailable`: The service is unavailable. */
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
                /** @description The order's id. */
                id: number;
            };
            cookie?: never;
        };
        /** @description It may be left out. */
        requestBody?: {
            content: {
                "application/json": components["schemas"]["Cancellation"];
            };
        };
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
            /** @description `unavailable`: The service is unavailable. `unavailable`: The service is unavailable. */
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
    redactOrder: {
        parameters: {
            query?: never;
            header: {
                /** @description New for each new request, and the same for its retries: 1 to 255 printable ASCII characters. */
                "Idempotency-Key": string;
                /** @description `handling=strict` answers 422 when the key was first used with different input. */
                Prefer?: string;
            };
            path: {
                /** @description The order's id. */
                id: number;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The order, now redacted. */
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
            /** @description `conflict`: Another transaction holds this key. `order-open`: The order is still pending. */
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
            /** @description `unavailable`: The service is unavailable. `unavailable`: The service is unavailable. */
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
