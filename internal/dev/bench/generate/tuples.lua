-- Makes a master and a replica with TUPLES tuples each, of which three differ.
-- Only their newest snapshots and the xlogs since are kept, so no row shows it.
--
--   tarantool tuples.lua NEW_OUTDIR TUPLES
local fio, fiber, netbox = require('fio'), require('fiber'), require('net.box')

local function configure(options)
    options.listen, options.log, options.memtx_memory = 'unix/:./socket', 'tarantool.log', 2^33
    options.checkpoint_interval, options.checkpoint_count, options.replication_timeout = 0, 1, 30
    if box.internal.feedback_daemon then options.feedback_enabled = false end
    box.cfg(options)
end

if arg[1] == 'replica' then
    configure{work_dir = arg[2], read_only = true, replication = 'unix/:' .. fio.dirname(arg[2]) .. '/node-a/socket'}
    return
end

local out, tuples = fio.abspath(arg[1]), tonumber(arg[2])
assert(fio.mktree(out .. '/node-a') and fio.mktree(out .. '/node-b'))
local script = fio.abspath(arg[0])
configure{work_dir = out .. '/node-a'}
box.schema.user.grant('guest', 'super')
local orders = box.schema.space.create('orders')
orders:create_index('pk')

local function write(from, to, step, status)
    for first = from, to, 1000 * step do
        box.atomic(function()
            for id = first, math.min(first + 999 * step, to), step do
                orders:replace{id, id % 50000, math.random(100, 99999), status, ('%d Harbour Street'):format(math.random(999))}
            end
        end)
    end
end
write(1, tuples, 1, 'new')
box.snapshot()

os.execute(("tarantool '%s' replica '%s/node-b' >/dev/null 2>&1 &"):format(script, out))
local replica = netbox.connect('unix/:' .. out .. '/node-b/socket', {reconnect_after = 0.5})
local function catch_up()
    repeat
        fiber.sleep(0.2)
        local ok, lsn = pcall(replica.eval, replica, "return box.info.status == 'running' and box.info.vclock[1]")
    until ok and lsn == box.info.lsn
end
catch_up()

replica:eval('_G.skip = box.space.orders:before_replace(function(old) return old end)')
for _, id in ipairs{2, 2 * math.floor(tuples / 4), 2 * math.floor(tuples / 2)} do orders:update(id, {{'=', 4, 'paid'}}) end
catch_up()
replica:eval('box.space.orders:before_replace(nil, _G.skip) box.snapshot()')
-- One key in a hundred changes between the two snapshots.
write(1, tuples, 100, 'shipped')
catch_up()
box.snapshot()
write(3, tuples, 1000, 'packed')
catch_up()
pcall(replica.eval, replica, 'os.exit(0)')

-- The collector may not have got to the older files yet.
for _, node in ipairs{'node-a', 'node-b'} do
    local snapshots = fio.glob(out .. '/' .. node .. '/*.snap')
    local newest = fio.basename(snapshots[#snapshots], '.snap')
    for _, path in ipairs(fio.glob(out .. '/' .. node .. '/0*')) do
        if fio.basename(path):sub(1, #newest) < newest then fio.unlink(path) end
    end
    fio.unlink(out .. '/' .. node .. '/socket')
end
os.exit(0)
