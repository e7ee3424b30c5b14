-- Has each connection poll the event feed once a second, at a moment of its own. A request names its tenant as its id,
-- which the answer repeats, so that each tenant's cursor can be followed.
local template, tenants, cursors, sent, started, threads = nil, 0, {}, 0, 0, {}
polls, events = 0, 0

function setup(thread) table.insert(threads, thread) end

function init(args) template, tenants = args[1], tonumber(args[2]) end

function delay()
  started = started + 1
  return started <= tenants and (started - 1) * 1000 / tenants or 1000
end

function request()
  local tenant = tostring(sent % tenants)
  sent = sent + 1
  return (template:gsub("@TENANT", tenant):gsub("@CURSOR", cursors[tenant] or ""))
end

function response(status, headers, body)
  assert(status == 200, body)
  cursors[headers["x-request-id"]] = body:sub(-80):match('"next_cursor":"(.-)"')
  polls = polls + 1
  local at = body:find('"type":"order.', 1, true)
  while at do
    events = events + 1
    at = body:find('"type":"order.', at + 1, true)
  end
end

function done() print(string.format('RESULT {"polls":%d,"events":%d}', threads[1]:get("polls"), threads[1]:get("events"))) end
