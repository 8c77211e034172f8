
-- One transaction ---------------------------------------------------------------

local sides, dropped_spaces, batches = {}, {}, {}
local chains = {}      -- by `chain`, which numbers the keys that several transactions write
local would_create = {} -- names of the spaces that a dry run did not create

local function space_of(entry)
    if would_create[entry.space] then return nil end
    return box.space[entry.space] or error('there is no space ' .. entry.space, 0)
end

local function read(entry)
    local space, chain = space_of(entry), chains[entry.chain]
    if chain and chain.would_hold ~= nil then return chain.would_hold or nil end
    return space and space:get(tuple(entry.key))
end

-- Returns what to write over `current`: a tuple, false to delete it, or nil if it must stay.
local function successor(entry, current, side)
    -- A rewrite changes nothing here, and a bucket that moves in writes all its tuples.
    local space, is_exempt = space_of(entry), entry.rewrite or side.sharded and current ~= nil
    local since = space and not is_exempt and side.written_since and side.written_since(space, tuple(entry.key):totable())
    if since == 'overwritten' or since and not entry.add then return nil end
    if holds(current, entry.was) then return entry.now ~= ABSENT and tuple(entry.now) end
    if entry.add and current ~= nil and side.written_since then
        for _, ops in ipairs(entry.add) do current = current:update(tuple(ops):totable()) end
        return current
    end
end

local function describe(entry, current)
    return ('%s %s was written since, and holds %s'):format(entry.space, tuple(entry.key), current or 'nothing')
end

-- Returns an outcome if the transaction is not for this server, or builds on one that was not written.
local function refusal(tx, side)
    local here = 0
    for _, entry in ipairs(tx) do
        if belongs_here(entry, box.space[entry.space], side) then here = here + 1 end
    end
    if here == 0 then return 'bucket_elsewhere' end
    if tx.mark and box.space._schema:get({tx.mark}) then return 'already_there' end
    if here < #tx then return 'left_alone', 'only some of its buckets are here' end
    for _, entry in ipairs(tx) do
        if chains[entry.chain] and chains[entry.chain].blocked then
            return 'left_alone', ('it builds on one that was not written, in %s %s'):format(entry.space, tuple(entry.key))
        end
    end
    if side.undoes and side.sets[replica_set] and not has_passed(tx.rows[1], tx.rows[3]) then
        return 'left_alone', 'this instance has not received it'
    end
    if side.replays and box.info.uuid == side.holder and got_row(side, tx.rows[1], tx.rows[3]) then
        note('%q is not written, as it comes from the files of this instance', side.name)
        return 'already_there'
    end
end

-- Returns the outcome, and the tuples to write or the reason against it.
local function compare(tx, side)
    local writes, misfit, is_done, was_done = {}, nil, true, true
    for i, entry in ipairs(tx) do
        local current = read(entry)
        local has_result = holds(current, entry.now) and not entry.rewrite
        is_done = is_done and has_result and not entry.add
        was_done = was_done and (has_result or entry.last ~= nil and holds(current, entry.last))
        writes[i] = successor(entry, current, side)
        if writes[i] == nil and not (tx.in_parts and has_result) then misfit = misfit or describe(entry, current) end
    end
    local has_rows = side.replays and got_row(side, tx.rows[1], tx.rows[3])
    if is_done or was_done and (misfit or has_rows) then return 'already_there' end
    if has_rows then return 'left_alone', 'this instance has received a row under that LSN' end
    if side.refused then return 'left_alone' end
    if misfit then return 'left_alone', misfit end
    return 'restored', writes
end

local function leave_mark(tx)
    if tx.mark and not dry_run then box.space._schema:replace({tx.mark, unpack(tx.rows)}) end
end

-- Never an insert or an update: a peer that has the lost row would stop at one, and apply the other twice.
local function write(tx, writes)
    for i, entry in ipairs(tx) do
        if dry_run then
            if entry.chain then
                chains[entry.chain] = chains[entry.chain] or {}
                chains[entry.chain].would_hold = writes[i]
            end
        elseif writes[i] then
            space_of(entry):replace(writes[i])
        else
            space_of(entry):delete(tuple(entry.key))
        end
    end
end

-- Small transactions share a commit.
local in_commit = false

local function commit()
    local ok, err = true, nil
    if in_commit then ok, err = pcall(box.commit) end
    in_commit = false
    release_buckets()
    if not ok then error(('a commit failed, so the script stops; it is safe to run it again: %s'):format(err), 0) end
end

local major, minor = _TARANTOOL:match('^(%d+)%.(%d+)')
local schema_joins_transactions = major * 100 + minor >= 202

local function compare_and_write(tx, side, with_mark)
    local outcome, detail = compare(tx, side)
    if outcome ~= 'restored' then return outcome, detail end
    if with_mark then leave_mark(tx) end
    write(tx, detail)
    return outcome
end

-- For vinyl and old releases, whose transactions cannot touch _schema.
local function apply_alone(tx, side)
    local outcome, why = refusal(tx, side)
    if outcome then return outcome, why end
    box.begin()
    outcome, why = compare_and_write(tx, side)
    box.commit()
    if outcome == 'restored' then leave_mark(tx) end
    return outcome, why
end

local function apply_shared(tx, side)
    local outcome, why = refusal(tx, side)
    if outcome then return outcome, why end
    return compare_and_write(tx, side, true)
end

local function apply(tx, side)
    local space = box.space[tx[1].space]
    local ok, outcome, why
    if schema_joins_transactions and space and space.engine == 'memtx' then
        if not in_commit then box.begin() end
        in_commit = true
        local savepoint = box.savepoint()
        ok, outcome, why = pcall(apply_shared, tx, side)
        if not ok then box.rollback_to_savepoint(savepoint) end
    else
        commit()
        ok, outcome, why = pcall(apply_alone, tx, side)
        if not ok then box.rollback() end
        release_buckets()
    end
    if not ok then return 'failed', tostring(outcome) end
    return outcome, why
end

-- The counts are of keys, so a chain counts once, at the end.
local function record(tx, outcome, why)
    local is_bad = outcome == 'left_alone' or outcome == 'failed'
    for _, entry in ipairs(tx) do
        if entry.chain then
            local chain = chains[entry.chain] or {}
            chains[entry.chain], chain.blocked = chain, chain.blocked or is_bad
            if outcome ~= 'already_there' or not chain.outcome then chain.outcome = outcome end
        else
            result[outcome] = result[outcome] + 1
        end
    end
    if why then
        local name = tx.rows and ('%d:%d'):format(tx.rows[1], tx.rows[2]) or ('%s %s'):format(tx[1].space, tuple(tx[1].key))
        note('%s: %s: %s', outcome, name, why)
    end
end

-- All of them ---------------------------------------------------------------------

local function batch(load) table.insert(batches, load) end

-- A long script keeps its batches in comments, which take no memory until their turn.
local script_path = debug.getinfo(1, 'S').source:match('^@(.*)')

local function batches_from_comments(count)
    local file = assert(io.open(script_path or error('run this long script from a file', 0), 'rb'))
    local function loader(from, to)
        return function()
            file:seek('set', from)
            local text = ('\n' .. file:read(to - from)):gsub('\n%-%->', '\n')
            local code = 'local NULL, ABSENT, UNKNOWN, map, raw, binary = ... return {' .. text .. '}'
            return assert(loadstring(code))(NULL, ABSENT, UNKNOWN, map, raw, binary)
        end
    end
    local found, from = 0, nil
    for line in file:lines() do
        if line:startswith('-->> batch') then
            from = file:seek()
        elseif line:startswith('-->> end') then
            batch(loader(from, file:seek() - #line - 1))
            found = found + 1
            fiber.yield()
        end
    end
    assert(found == count, 'the file is not whole')
end

-- Undoing a mass delete in one commit would stall the server. So all keys are checked, and then written in parts.
local function apply_in_parts(head, first)
    local side, outcomes, outcome, why = sides[head.side], {}, nil, nil
    local last
    local function parts(use)
        last = first - 1
        repeat
            last = last + 1
            local part = batches[last]()[1]
            part.rows, part.mark, part.in_parts = head.rows, head.mark, true
            use(part)
            commit()
            fiber.yield()
        until not part.goes_on
    end
    local function check(part)
        local verdict, detail = refusal(part, side)
        if verdict then return verdict, detail end
        return compare(part, side)
    end
    parts(function(part)
        if outcome then return end
        local ok, verdict, detail = pcall(check, part)
        if not ok then verdict, detail = 'failed', tostring(verdict) end
        outcomes[verdict] = true
        if verdict == 'left_alone' or verdict == 'failed' then outcome, why = verdict, detail end
    end)
    if not outcome and outcomes.bucket_elsewhere and (outcomes.restored or outcomes.already_there) then
        outcome, why = 'left_alone', 'only some of its buckets are here'
    elseif not outcome and not outcomes.restored then
        outcome = next(outcomes)
    end
    local is_whole = not outcome
    parts(function(part)
        if outcome then return record(part, outcome, why) end
        for _, entry in ipairs(part) do
            local single = {entry, rows = head.rows}
            local verdict, detail = apply(single, side)
            is_whole = is_whole and (verdict == 'restored' or verdict == 'already_there')
            record(single, verdict, detail)
        end
    end)
    if is_whole then
        leave_mark(head)
    elseif not outcome then
        note('a mass delete is undone only in part: keys were refused, or changed while it was being written')
    end
    return last
end

local function create(dropped)
    if box.space[dropped.name] or not sides[dropped.side].sets[replica_set] then return end
    note('space %s is created again, without its grants, triggers and sequence', dropped.name)
    if dry_run then
        would_create[dropped.name] = true
        return
    end
    local id = tuple(dropped.space)[1]
    if box.space[id] then
        id = box.schema.space.create(dropped.name).id
        box.space[id]:drop()
    end
    box.space._space:insert(tuple(dropped.space):update({{'=', 1, id}}))
    for _, index in ipairs(dropped.indexes) do
        local ok, err = pcall(box.space._index.insert, box.space._index, tuple(index):update({{'=', 1, id}}))
        if not ok then
            box.space[id]:drop()
            return note('failed: space %s cannot be created: %s', dropped.name, err)
        end
    end
end

local function apply_batches()
    local number = 1
    while batches[number] do
        local transactions = batches[number]()
        local head = transactions[1]
        if head.in_parts then
            number = apply_in_parts(head, number)
        else
            while #head < (head.keys or 0) do
                number = number + 1
                for _, entry in ipairs(batches[number]()[1]) do table.insert(head, entry) end
            end
            for _, tx in ipairs(transactions) do record(tx, apply(tx, sides[tx.side])) end
            commit()
            fiber.yield()
        end
        number = number + 1
    end
end

local function entries_of(side)
    return function(use)
        local current
        for _, load in ipairs(batches) do
            for _, tx in ipairs(load()) do
                current = sides[tx.side] or current
                for _, entry in ipairs(current == side and tx or {}) do use(entry) end
            end
            fiber.yield()
        end
    end
end

local function run(settings)
    if settings.set_apart > 0 then note('keys set apart in the script, for a decision by hand: %d', settings.set_apart) end
    for _, dropped in ipairs(dropped_spaces) do create(dropped) end
    find_shard_index(settings.shard_index)
    for _, side in ipairs(sides) do examine(side, entries_of(side)) end
    local ok, err = pcall(apply_batches)
    if not ok then
        box.rollback()
        release_buckets()
        error(err, 0)
    end
    for _, chain in pairs(chains) do
        if chain.outcome then result[chain.outcome] = result[chain.outcome] + 1 end
    end
    return result
end

-- What to write -------------------------------------------------------------------
