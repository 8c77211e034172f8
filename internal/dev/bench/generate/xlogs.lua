#!/usr/bin/env tarantool
-- Makes a real master-master xlog pair for benchmarks. Needs only tarantool on PATH (tried with 2.6.0 and 3.2.1).
--
--   tarantool xlogs.lua OUTDIR ROWS [LOST [PORT]]
--
-- OUTDIR  must not exist; gets node-a/ and node-b/ (xlogs, a snapshot, a text log) and summary.json
-- ROWS    rows written by the two masters together; each node's xlogs hold all of them
-- LOST    0 (default) makes a healthy pair. Above 0, node-a then writes LOST more rows, loses the
--         xlog that holds them after node-b has them, restarts alone and reuses their LSNs
-- PORT    the nodes listen on 127.0.0.1:PORT and PORT+1 (default 33190)
--
-- Environment: FIBERS (default 8) writers per node. Tarantool compresses a write batch of 2 KiB or
-- more, so FIBERS=1 gives mostly plain blocks and FIBERS=200 mostly zstd blocks.
-- 2,000,000 rows give about 139 MB per node. The request mix is fixed;
-- UUIDs, timestamps and interleaving differ from run to run.
-- With SCATTER set, the lost rows have keys among all the others, so that every xlog is read again.

local fio, fiber, json = require('fio'), require('fiber'), require('json')

local function node(id, port, alone)
    local uris = {}
    for i = 1, 2 do uris[i] = ('bench:bench@127.0.0.1:%d'):format(port + i - 1) end
    local cfg = {
        listen = ('127.0.0.1:%d'):format(port + id - 1), log = 'tarantool.log',
        replication = not alone and uris or nil, replication_timeout = 10,
        instance_uuid = ('aaaaaaaa-0000-4000-8000-%012d'):format(id),
        read_only = id == 2, memtx_memory = 512 * 2^20, wal_max_size = 64 * 2^20,
        checkpoint_interval = 0, too_long_threshold = 60,
    }
    if box.internal.feedback_daemon then cfg.feedback_enabled = false end -- no usage reports
    box.cfg(cfg)
    if id == 1 then
        box.once('schema', function()
            for _, name in ipairs{'accounts', 'orders'} do
                box.schema.space.create(name):create_index('pk')
            end
            box.schema.space.create('sessions'):create_index('pk', {parts = {1, 'string'}})
            box.schema.user.create('bench', {password = 'bench'})
            box.schema.user.grant('bench', 'super')
        end)
    end
    box.cfg{read_only = false}

    local rnd, next_order = math.random, 0
    local STATUS = {'new', 'paid', 'packed', 'shipped'}
    local function hex(n)
        local t = {}
        for i = 1, n do t[i] = ('%06x'):format(rnd(0, 0xffffff)) end
        return table.concat(t)
    end
    -- Each master writes only its own keys (odd or even), so there are no conflicts.
    local function key(n) return n * 2 + id end
    local function order(account)
        next_order = next_order % 200000 + 1
        box.space.orders:replace{key(next_order), account, rnd(100, 99999), STATUS[rnd(4)],
            {sku = 'SKU-' .. rnd(99999), qty = rnd(9)}, ('%d Harbour Street, unit %d'):format(rnd(999), rnd(99))}
    end
    local function credit(account)
        box.space.accounts:upsert({account, 'user' .. account .. '@example.com', 0}, {{'+', 3, rnd(500)}})
    end
    function _G.load_rows(rows, fibers)
        math.randomseed(id)
        local left, done = rows, fiber.channel(fibers)
        local function writer()
            while left > 0 do
                local x, account = rnd(100), key(rnd(50000))
                left = left - 1
                if x <= 15 and left > 0 then
                    left = left - 1
                    box.begin() order(account) credit(account) box.commit()
                elseif x <= 45 or next_order == 0 then order(account)
                elseif x <= 60 then credit(account)
                elseif x <= 75 then box.space.orders:update(key(rnd(next_order)), {{'=', 4, STATUS[rnd(4)]}})
                elseif x <= 80 then box.space.orders:delete(key(rnd(next_order)))
                else box.space.sessions:replace{('s%d-%d'):format(id, rnd(50000)), account, hex(8), 1800000000 + rnd(1e6)}
                end
            end
        end
        for _ = 1, fibers do fiber.create(function() done:put({pcall(writer)}) end) end
        for _ = 1, fibers do assert(unpack(done:get())) end
    end
    function _G.marked_rows(rows, first, note)
        for i = 1, rows do
            local n = os.getenv('SCATTER') and first / 1e6 + i * math.floor(200000 / (rows + 1)) or first + i
            box.space.orders:replace{key(n), key(1), i, 'new', {}, note}
        end
    end
end

if arg[1] == '--node' then return node(tonumber(arg[2]), tonumber(arg[3]), arg[4] == 'alone') end

local out, rows = arg[1], tonumber(arg[2] or '')
local lost, port = tonumber(arg[3] or 0), tonumber(arg[4] or 33190)
if not (out and rows and lost and port) or fio.path.exists(out) then
    io.stderr:write('usage: tarantool xlogs.lua NEW_OUTDIR ROWS [LOST [PORT]]\n')
    os.exit(2)
end
out = fio.abspath(out)
local script, dirs = fio.abspath(arg[0]), {out .. '/node-a', out .. '/node-b'}
local popen, netbox, procs, conns = require('popen'), require('net.box'), {}, {}

local function wait(what, cond)
    local deadline = fiber.clock() + 600
    while not cond() do
        assert(fiber.clock() < deadline, 'timed out waiting for ' .. what)
        fiber.sleep(0.1)
    end
end
local function spawn(id, mode)
    assert(fio.mktree(dirs[id]))
    assert(fio.chdir(dirs[id]))
    procs[id] = assert(popen.new({'/usr/bin/env', 'tarantool', script, '--node', tostring(id), tostring(port), mode}))
end
local function connect(id)
    wait('node ' .. id, function()
        assert(procs[id]:info().status.state == popen.state.ALIVE, 'node exited, see ' .. dirs[id] .. '/tarantool.log')
        local c = netbox.connect(('bench:bench@127.0.0.1:%d'):format(port + id - 1), {connect_timeout = 5})
        local ok, ready = pcall(c.eval, c, 'return rawget(_G, "marked_rows") ~= nil')
        if ok and ready then conns[id] = c return true end
        c:close()
    end)
end
local function stop(id) conns[id]:close() procs[id]:terminate() procs[id]:wait() procs[id]:close() end
local function vclock(id) return conns[id]:eval('local v = box.info.vclock return {v[1] or 0, v[2] or 0}') end
local function sync() wait('replication', function() return json.encode(vclock(1)) == json.encode(vclock(2)) end) end

local ok, err = pcall(function()
    spawn(1) spawn(2) connect(1) connect(2)
    local fibers, half = tonumber(os.getenv('FIBERS') or 8), math.floor(rows / 2)
    local jobs = {
        conns[1]:call('load_rows', {rows - half, fibers}, {is_async = true}),
        conns[2]:call('load_rows', {half, fibers}, {is_async = true}),
    }
    for _, job in ipairs(jobs) do assert(job:wait_result(86400)) end
    sync()
    local summary = {}
    if lost > 0 then
        stop(1) spawn(1) connect(1) -- a restart opens a fresh xlog
        local from = vclock(1)[1] + 1
        conns[1]:call('marked_rows', {lost, 1e6, 'before the crash'})
        sync() stop(2) stop(1)
        local files = fio.glob(dirs[1] .. '/*.xlog')
        table.sort(files)
        for i = #files, #files - 1, -1 do assert(fio.unlink(files[i])) end -- the rows, and the empty file a clean stop adds
        spawn(1, 'alone') connect(1)
        assert(vclock(1)[1] == from - 1, 'LOST does not fit one xlog file')
        conns[1]:call('marked_rows', {lost, 2e6, 'after the crash'})
        spawn(2) connect(2) sync()
        summary.reused = {replica_id = 1, lsn_from = from, lsn_to = from + lost - 1, differing_keys = 2 * lost}
    end
    local v = vclock(1)
    summary.vclock, summary.rows_per_node = {['1'] = v[1], ['2'] = v[2]}, v[1] + v[2]
    stop(2) stop(1)
    local f = assert(io.open(out .. '/summary.json', 'w'))
    f:write(json.encode(summary), '\n') f:close()
    print(json.encode(summary))
end)
if not ok then
    for _, p in pairs(procs) do pcall(p.close, p) end
    io.stderr:write(tostring(err), '\n')
end
os.exit(ok and 0 or 1)
