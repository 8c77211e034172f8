-- The application of every node. All tuples are {key..., name, amount}.
local json = require('json')
local random = math.random

function create_schema(synchronous)
    box.schema.space.create('accounts', {id = 512}):create_index('pk')
    box.schema.space.create('sessions', {id = 513}):create_index('pk', {parts = {1, 'string', 2, 'unsigned'}})
    box.schema.space.create('payments', {id = 514, is_sync = synchronous}):create_index('pk')
    box.schema.space.create('cache', {id = 515, is_local = true}):create_index('pk')
    box.schema.user.grant('guest', 'replication')
end

local function name_of(space, key) return space.id .. json.encode(key) end

local function value_of(tuple) return tuple and {name = tuple[#tuple - 1], amount = tuple[#tuple]} end

local function tuple_of(key, name, amount)
    local tuple = {unpack(key)}
    table.insert(tuple, name)
    table.insert(tuple, amount)
    return tuple
end

-- Makes one request that changes something, and returns what the client knows of it.
local function request(space, key, name)
    local before, amount, roll = space:get(key), random(1000), random(10)
    local op = 'put'
    if roll <= 2 then
        space:replace(tuple_of(key, name, amount))
    elseif roll == 3 then
        op = 'upsert'
        space:upsert(tuple_of(key, name, amount), {{'+', #key + 2, amount}})
    elseif before == nil then
        space:insert(tuple_of(key, name, amount))
    elseif roll <= 7 then
        op = 'add'
        space:update(key, {{'+', #key + 2, amount}})
    elseif roll == 8 then
        op = 'rename'
        space:update(key, {{'=', #key + 1, name}})
    else
        op = 'delete'
        space:delete(key)
    end
    return {key = name_of(space, key), op = op, name = name, amount = amount, before = value_of(before), after = value_of(space:get(key))}
end

-- Runs some transactions, then one payment that nothing changes again, and returns their requests.
function write(seed, batch, count, first_key, keys)
    math.randomseed(seed)
    local all = {}
    local function transaction(body)
        local requests = {}
        local ok = pcall(box.atomic, body, requests)
        for _, r in ipairs(requests) do
            r.refused = not ok
            table.insert(all, r)
        end
    end
    for i = 1, count do
        transaction(function(requests)
            for j = 1, random(5) == 1 and 3 or 1 do
                local id, name = first_key + random(keys) - 1, ('w%d.%d.%d'):format(batch, i, j)
                table.insert(requests, random(4) == 1 and request(box.space.sessions, {'tenant', id}, name) or request(box.space.accounts, {id}, name))
            end
        end)
    end
    pcall(box.space.cache.replace, box.space.cache, {batch, 'cached', 0})
    transaction(function(requests)
        box.space.payments:insert{batch, 'paid', batch}
        table.insert(requests, {key = name_of(box.space.payments, {batch}), op = 'put', name = 'paid', amount = batch, after = {name = 'paid', amount = batch}})
    end)
    return all
end

-- Returns every replicated tuple by space id and primary key.
function tuples()
    local all = setmetatable({}, json.map_mt)
    for _, space in ipairs{box.space.accounts, box.space.sessions, box.space.payments} do
        for _, t in space:pairs() do all[name_of(space, {t:unpack(1, #t - 2)})] = value_of(t) end
    end
    return all
end

function on_applied_accounts(change)
    box.space.accounts:before_replace(function(_, new)
        if new ~= nil and box.session.type() == 'applier' then return change(new) end
    end)
end
