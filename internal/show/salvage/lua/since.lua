
-- What was written after the files were copied? ---------------------------------

local function key_of(space, fields)
    local key = {}
    for i, part in ipairs(space.index[0].parts) do
        if part.path then error('a primary key has a JSON path', 0) end
        key[i] = fields[part.fieldno]
    end
    return key
end

-- The index may take several spellings for one key.
local function name_of(space, key)
    local current = space:get(key)
    return space.id .. msgpack.encode(current and key_of(space, current) or {unpack(key)})
end

local function only_adds(row)
    local ops = row.HEADER.type == 'UPDATE' and row.BODY.tuple or row.BODY.operations
    for i = 1, ops and #ops or 0 do
        if ops[i][1] ~= '+' and ops[i][1] ~= '-' then return false end
    end
    return ops ~= nil
end

-- A drop starts with the primary index. Creating a space empties nothing.
local function empties(request, id, fields)
    return id == box.space._truncate.id and request ~= 'DELETE' or id == box.space._index.id and request ~= 'INSERT' and fields[2] == 0
end

local function is_among(side, origin, lsn)
    for _, rows in ipairs(side.rows) do
        if rows.origin == origin and rows.from <= lsn and lsn <= rows.to then return true end
    end
    return false
end

local function xlogs_since(vclock)
    local signature, paths = 0, fio.glob(fio.pathjoin(box.cfg.wal_dir, '*.xlog'))
    for _, lsn in pairs(vclock) do signature = signature + lsn end
    table.sort(paths)
    while paths[2] and tonumber(fio.basename(paths[2], '.xlog')) <= signature do table.remove(paths, 1) end
    return paths
end

-- Reads this instance's xlogs, and says of each key among `entries` that they write whether it was only added to.
local function written_since(side, entries)
    local written, spaces, position, ours, count = {}, {}, table.copy(side.known_until[replica_set]), nil, 0
    entries(function(entry)
        local space = box.space[entry.space]
        if space then written[name_of(space, tuple(entry.key):totable())], spaces[space.id] = false, space end
    end)
    local function follow(row, origin, lsn)
        local body, transaction = row.BODY or {}, origin .. ':' .. tostring(row.HEADER.tsn or lsn)
        local id, fields = body.space_id, body.key or body.tuple
        if id == box.space._schema.id and tostring(fields[1]):startswith(side.undoes and 'salvage-undo ' or 'salvage ') then
            ours = transaction
        elseif empties(row.HEADER.type, id, fields) then
            written[tonumber(fields[1])] = 'overwritten'
        elseif spaces[id] and transaction ~= ours then
            local name = name_of(spaces[id], body.key and body.key:totable() or key_of(spaces[id], body.tuple))
            if written[name] == false or written[name] == 'added to' then
                written[name] = only_adds(row) and not is_among(side, origin, lsn) and 'added to' or 'overwritten'
            end
        end
    end
    for _, path in ipairs(xlogs_since(position)) do
        for _, row in xlog.pairs(path) do
            local origin, lsn = row.HEADER.replica_id or 0, row.HEADER.lsn or 0
            if origin ~= 0 and lsn > (position[origin] or 0) then
                if lsn > (position[origin] or 0) + 1 then error('rows are missing', 0) end
                position[origin] = lsn
                follow(row, origin, lsn)
            end
            count = count + 1
            if count % 1000 == 0 then fiber.yield() end
        end
    end
    for origin, lsn in pairs(vclock_at_start) do
        if origin ~= 0 and (position[origin] or 0) < lsn then error('rows are missing', 0) end
    end
    return function(space, key) return written[space.id] or written[name_of(space, key)] end
end

local function examine(side, entries)
    side.refused = may_still_arrive(side)
    if side.refused or not side.known_until[replica_set] or side.target and side.target ~= box.info.uuid then return end
    local ok, written = pcall(written_since, side, entries)
    if ok then
        side.written_since = written
    else
        note('only keys that hold `was` are written, as the xlogs do not show what was written since: %s', written)
    end
end
