-- Sends the raw requests in a file, in turn, with a new random key for each "@KEY", and counts statuses.
local requests, sent, threads = {}, 0, {}
statuses = {}

function setup(thread) table.insert(threads, thread) end

function init(args)
  math.randomseed(tonumber(args[2]))
  for text in io.open(args[1], "rb"):read("*a"):gmatch("%Z+") do
    local before, after = text:match("^(.-)@KEY(.*)$")
    table.insert(requests, { before or text, after })
  end
end

local function word() return math.random(0, 0x7fffffff) end

function request()
  local parts = requests[sent % #requests + 1]
  sent = sent + 1
  if not parts[2] then return parts[1] end
  return parts[1] .. string.format("%08x-%08x-%08x-%09x", word(), word(), word(), word()) .. parts[2]
end

function response(status) statuses[status] = (statuses[status] or 0) + 1 end

function done(summary, latency)
  local counts, errors = {}, summary.errors
  for status, count in pairs(threads[1]:get("statuses")) do table.insert(counts, string.format('"%d":%d', status, count)) end
  print(string.format('RESULT {"answers":%d,"seconds":%f,"p99":%f,"socketErrors":%d,"statuses":{%s}}',
    summary.requests, summary.duration / 1e6, latency:percentile(99) / 1000,
    errors.connect + errors.read + errors.write + errors.timeout, table.concat(counts, ",")))
end
