-- One run of one instance, in the current folder: node.lua STEP [SCRIPT].
-- It prints its answer as JSON and exits.
local decimal, ffi, fiber, fio = require('decimal'), require('ffi'), require('fiber'), require('fio')
local json, msgpack, uuid, xlog = require('json'), require('msgpack'), require('uuid'), require('xlog')

local function start(cfg)
    cfg.log = 'tarantool.log'
    if box.internal.feedback_daemon then cfg.feedback_enabled = false end
    box.cfg(cfg)
end

local function wait_for(condition)
    local deadline = fiber.clock() + 120
    while not condition() do
        assert(fiber.clock() < deadline, 'timed out')
        fiber.sleep(0.02)
    end
end

-- Every tuple of the user spaces, as the bytes that the server holds.
local function contents()
    local all = {}
    for _, definition in box.space._space:pairs({512}, {iterator = 'GE'}) do
        local space = box.space[definition[1]]
        for _, tuple in space:pairs() do
            all[space.name .. ':' .. tostring(tuple[1])] = string.hex(msgpack.encode(tuple))
        end
    end
    return all
end

-- SQL is the only way to make a binary value in old releases.
local function write_awkward_values()
    local notes = box.space.notes
    notes:insert{10, [[it's "quoted" \ ]] .. ']]\n-- \0\255 é'}
    notes:insert{11, {}, setmetatable({}, {__serialize = 'map'}), {a = {1, box.NULL}, [7] = false}, box.NULL}
    notes:insert{12, 18446744073709551615ULL, -9223372036854775807LL, 2^52, 0.1, ffi.cast('double', 1), ffi.cast('float', 0.5)}
    notes:insert{13, decimal.new('-12.340'), decimal.new('1e10'), uuid.fromstr('4b84cfda-e9c0-4592-b84d-ecd7c56cfe23')}
    notes:update(1, {{'+', 3, 5}, {':', 2, 1, 1, 'N'}})
    notes:upsert({2, 'unused', 0}, {{'-', 3, 1}})
    notes:delete(3)
    assert(box.execute([[INSERT INTO "blobs" VALUES (X'00FF22', 2.0)]]))
    box.space.archive:insert{1, 'vinyl'}
end

local steps = {}

function steps.master()
    start{listen = 'unix/:./../master.sock'}
    box.schema.space.create('notes'):create_index('primary')
    box.schema.space.create('blobs', {format = {{'id', 'varbinary'}, {'size', 'double'}}}):create_index('primary', {parts = {1, 'varbinary'}})
    box.schema.space.create('archive', {engine = 'vinyl'}):create_index('primary')
    for id = 1, 5 do box.space.notes:insert{id, 'new', id * 10} end
    box.schema.user.grant('guest', 'replication')
    wait_for(function() return fio.path.exists('../joined') end)
    box.snapshot() -- what follows goes into an xlog of its own
    write_awkward_values()
    box.space.notes:update(4, {{'=', 2, 'lost'}})
    box.space.notes:update(5, {{'=', 2, 'lost'}})
    box.begin()
    for id = 1000, 4000 do box.space.notes:insert{id, 'one of many'} end
    box.commit()
    box.space.notes:insert{20, 'last'}
    wait_for(function() return fio.path.exists('../received') end)
end

function steps.replica()
    start{replication = 'unix/:./../master.sock', replication_timeout = 0.1, replication_connect_timeout = 120}
    io.open('../joined', 'w'):close()
    wait_for(function() return box.space.notes ~= nil and box.space.notes:get(20) ~= nil end)
    io.open('../received', 'w'):close()
    return contents()
end

function steps.diverge()
    start{}
    box.space.notes:update(4, {{'=', 2, 'written after the loss'}})
end

function steps.write_after_the_copy()
    start{}
    box.space.notes:update(5, {{'=', 2, 'written after the copy'}})
end

function steps.apply(script)
    start{}
    local before = contents()
    local dry = assert(loadfile(script))('dry-run')
    local after_dry = contents()
    return {before = before, dry = dry, after_dry = after_dry, first = dofile(script), second = dofile(script), after = contents()}
end

-- A value in the JSON form that "xlog cat" documents.
local function plain(value)
    if ffi.istype('struct tt_uuid', value) or ffi.istype(decimal.new(0), value) then
        return tostring(value)
    end
    if box.tuple.is(value) then value = value:totable() end
    if type(value) == 'string' and not utf8.len(value) then return {['$string'] = string.hex(value)} end
    if type(value) ~= 'table' then return value end
    local out = setmetatable({}, getmetatable(value))
    for key, item in pairs(value) do out[key] = plain(item) end
    return out
end

function steps.read(path)
    local rows = {}
    for _, row in xlog.pairs(path) do
        local header, body = row.HEADER, row.BODY
        local ops = header.type == 'UPDATE' and body.tuple or body.operations
        table.insert(rows, {
            type = header.type, origin = header.replica_id, lsn = header.lsn, space_id = body.space_id, ops = plain(ops),
            tuple = header.type ~= 'UPDATE' and plain(body.tuple) or nil,
        })
    end
    return rows
end

json.cfg{encode_number_precision = 17}
io.stdout:write(json.encode(steps[arg[1]](arg[2]) or box.NULL))
io.stdout:flush()
os.exit(0)
