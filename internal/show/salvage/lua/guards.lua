
-- Is this the place? What a guard cannot check is not written. -----------------

local replica_set = (box.info.replicaset or box.info.cluster).uuid
local vclock_at_start = box.info.vclock

local function has_passed(origin, lsn) return (vclock_at_start[origin] or 0) >= lsn end

local storage = package.loaded['vshard.storage']
local vshard_cfg = storage and storage.internal and storage.internal.current_cfg
local shard_index, bucket_refs = nil, {}

local function bucket_field(space)
    local part = space.index[shard_index] and space.index[shard_index].parts[1]
    if part and (part.type == 'unsigned' or part.type == 'integer' or part.type == 'number') then
        return part.path and ('[%d].%s'):format(part.fieldno, part.path:gsub('^%.', '')) or part.fieldno
    end
end

-- Without a running vshard, the name of the index is trusted only if some space has it.
local function find_shard_index(given)
    shard_index = vshard_cfg and (vshard_cfg.shard_index or 'bucket_id') or given
    if vshard_cfg then return end
    for id, space in pairs(box.space) do
        if type(id) == 'number' and id >= 512 and space.name ~= '_bucket' and bucket_field(space) then return end
    end
    shard_index = nil
end

-- A reference keeps vshard from sending the bucket away until the commit.
local function owns_bucket(id)
    local bucket = box.space._bucket:get({id})
    if bucket == nil or (bucket[2] ~= 'active' and bucket[2] ~= 'pinned') then return false end
    if vshard_cfg and not dry_run and not bucket_refs[id] then
        local ok, err = storage.bucket_refrw(id)
        if not ok then error(('vshard refuses writes to bucket %s: %s'):format(id, err and err.message or err), 0) end
        bucket_refs[id] = true
    end
    return true
end

local function release_buckets()
    for id in pairs(bucket_refs) do storage.bucket_unrefrw(id) end
    bucket_refs = {}
end

-- A row of a sharded space belongs to its bucket's owner, any other to its own replica set.
local function belongs_here(entry, space, side)
    if box.space._bucket == nil then
        if side.sets[replica_set] then return true end
        error('this is not the replica set that the files came from', 0)
    end
    if shard_index == nil then
        error('no space has the shard index; make the script again with --shard-index', 0)
    end
    local field, known = space and bucket_field(space), false
    for _, value in ipairs(field and {entry.was, entry.now} or {}) do
        if is_tuple(value) then
            known = true
            if not owns_bucket(tuple(value)[field]) then return false end
        end
    end
    if not known and entry.bucket then return owns_bucket(entry.bucket) end
    return known or side.sets[replica_set] == true
end

-- Can the rows still arrive? Then they would be applied twice. -------------------

local function uuid_at(address)
    local parts = uri.parse(tostring(address))
    local connection = parts and socket.tcp_connect(parts.host or 'localhost', parts.service, 3)
    if not connection then return nil end
    local greeting = connection:read(64, 3)
    connection:close()
    return greeting and greeting:match('%x+%-%x+%-%x+%-%x+%-%x+')
end

-- Returns how far a peer is in an origin's rows, which only links that follow both ways show; or nil, and whether they may yet.
local function lsn_of_peer(uuid, origin)
    for _, peer in pairs(box.info.replication) do
        local up, down = peer.upstream, peer.downstream
        if peer.uuid == uuid and up then
            if up.status == 'follow' and down and down.status == 'follow' and down.vclock then return down.vclock[origin] or 0 end
            return nil, up.status ~= 'stopped'
        end
    end
    return nil, true
end

-- A link that has timed out once is back within moments. All upstreams share one wait.
local RECONNECT_SECONDS, waits_until = 10, nil

local function may_send(address, origin)
    waits_until = waits_until or fiber.clock() + RECONNECT_SECONDS
    while true do
        local uuid = uuid_at(address)
        if uuid == box.info.uuid then return false end
        local lsn, may_reconnect = lsn_of_peer(uuid, origin)
        -- Rows that came during the wait are as dangerous as those still to come.
        if lsn then return lsn > ((origin == box.info.id and box.info.vclock or vclock_at_start)[origin] or 0) end
        if not may_reconnect or fiber.clock() > waits_until then return true end
        fiber.sleep(0.2)
    end
end

-- Returns the place in box.cfg.replication of an upstream that has the rows, or cannot be shown to lack them.
local function possible_sender(origin)
    local upstreams = box.cfg.replication or {}
    if type(upstreams) ~= 'table' or upstreams.uri then upstreams = {upstreams} end
    for place, upstream in ipairs(upstreams) do
        if may_send(type(upstream) == 'table' and (upstream.uri or upstream[1]) or upstream, origin) then return place end
    end
end

-- A member that outlived the failover can be made an upstream again at any time, unless it has been rebuilt.
local function member_with_rows(uuids, rows)
    for _, peer in pairs(box.info.replication) do
        local vclock = peer.downstream and peer.downstream.vclock
        for _, uuid in ipairs(uuids) do
            if peer.uuid == uuid and (not vclock or (vclock[rows.origin] or 0) >= rows.from) then return uuid end
        end
    end
end

local ADVICE = 'If that node is gone for good, or a FIRST line of this script says that its rows would replace newer '
    .. 'tuples, take it out of replication on every node%s, and run this script again. If it has been rebuilt, run this '
    .. 'script again once both follow each other. Otherwise let them arrive: where an applier has stopped on a duplicate '
    .. 'key, set replication_skip_conflict = true, set replication to {} and back, unset the option once it follows, and '
    .. 'then collect and analyze again'

local function may_still_arrive(side)
    for _, peer in pairs(side.equalizes and box.info.replication or {}) do
        if peer.upstream and peer.upstream.status ~= 'follow' then
            note('nothing of %q is written while replica %d is an upstream that this instance does not follow: rows can '
                .. 'still arrive from it. %s', side.name, peer.id, ADVICE:format(''))
            return true
        end
    end
    for _, rows in ipairs(side.rows) do
        if (rows.set == nil or rows.set == replica_set) and not has_passed(rows.origin, rows.to) then
            local sender, member = possible_sender(rows.origin), member_with_rows(side.may_rejoin, rows)
            if sender or member then
                note('nothing of %q is written: rows %d:%d-%d can still arrive from %s, and would then be applied twice. %s',
                    side.name, rows.origin, rows.from, rows.to,
                    sender and ('box.cfg.replication[%d]'):format(sender) or 'instance ' .. member,
                    ADVICE:format(member and ', delete it from _cluster' or ''))
                return true
            elseif rows.origin == box.info.id then
                note('a peer holds rows of this instance up to LSN %d, and will skip what it writes until then, '
                    .. 'these keys included; rebuild that peer from this instance afterwards', rows.to)
            else
                note('no node may replicate from one that holds rows %d:%d-%d again until that one is rebuilt, '
                    .. 'or they are applied twice', rows.origin, rows.from, rows.to)
            end
        end
    end
    return false
end

-- Whether this instance got a row by itself. One that has passed the LSN lacks it only if
-- its files showed so, or if it has used the LSN again.
local function got_row(side, origin, lsn)
    local is_target = box.info.uuid == side.target
    if not side.sets[replica_set] or not has_passed(origin, lsn) then return false end
    if is_target and lsn <= (side.target_vclock[origin] or 0) then return false end
    return origin ~= box.info.id or (box.info.uuid == side.holder and not is_target)
end
