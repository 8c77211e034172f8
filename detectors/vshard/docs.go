package vshard

import "github.com/replforensics/replforensics/detectors"

var (
	collectFiles = detectors.Collection{
		What:    "the xlogs, with the snapshot that they continue from",
		From:    "every storage, masters and replicas",
		Command: "tar czf $(hostname)-data.tgz /var/lib/tarantool",
	}
	collectLogs = detectors.Collection{
		What:    "the text logs, with the rotated ones",
		From:    "every storage and router",
		Command: "tar czf $(hostname)-logs.tgz /var/log/tarantool",
	}
	collectDumps = detectors.Collection{
		What:    "box.info, vshard.storage.info() and the whole of _bucket",
		From:    "every storage",
		Command: `printf '%s\n' 'box.info' 'require("vshard").storage.info()' 'box.space._bucket:select()' | tt connect URI > NAME.txt`,
	}
)

var doubledDoc = detectors.Doc{
	Summary: "A bucket is active on the masters of two replicasets, and routers write to both copies",
	Mechanism: "The source master of a transfer marks a bucket SENDING and then SENT in _bucket, and the destination makes it ACTIVE. " +
		"Replication inside the source replicaset is asynchronous. If its replica lags or has stopped, that replica still has the bucket ACTIVE, " +
		"and failover or a manual master switch turns it into a second owner. If it saw only SENDING, its recovery fiber makes the bucket ACTIVE again " +
		"once the destination has passed it on. Restoring one replicaset from a backup taken before the rebalancing, bucket_force_create and a repeated " +
		"bootstrap do the same. When replication resumes, the new master replays the old transfer, and the garbage collector deletes the stale copy " +
		"with every write made to it.",
	Symptoms: "After a failover or master switch during rebalancing, the same bucket is ACTIVE on two storages of different " +
		"replicasets, and both accept writes. Operators call these doubled or duplicate buckets. The old master had sent the " +
		"bucket and marked it SENT, but the replica that was promoted was behind, so the new master still has it ACTIVE and " +
		"serves it alongside the destination. The sum of active buckets in vshard.storage.info() over all masters exceeds " +
		"bucket_count. The rebalancer logs \"Total active bucket count is not equal to total. Possibly a boostrap is not " +
		"finished yet\", with more found than expected. Cartridge shows \"Cluster has N doubled buckets\". Routers disagree " +
		"about the owner: the same key returns different data depending on which router serves the request, and map-reduce " +
		"calls or crud.select return rows twice. Once replication from the old master is restored, the new master's garbage " +
		"collector silently deletes its copy, and acknowledged writes are lost; or its applier stops with " +
		"BUCKET_INVALID_UPDATE. A storage restored from an old backup, a manual bucket_send, or recovery making a SENDING " +
		"bucket ACTIVE again has the same result. So has a network message that is delayed past the sender's timeout: the " +
		"receiver's recovery finds no bucket on the sender, which has since sent it elsewhere, and activates a duplicate. An " +
		"early sign is that replication breaks when the master changes during rebalancing, because the new master starts sending " +
		"a bucket that has an RW ref on the old master, where RW requests still run. Developers speak of RW refs that break " +
		"replication, of syncing _bucket with replicas before a send and after a " +
		"master change, and of bucket generations that tell recovery which copy is the later one.",
	Decision: "Confirmed from xlogs when the masters of two replicasets had the bucket active at one time, by their own rows or their logs; " +
		"from dumps when the masters of two replicasets both have it active; from logs when the rebalancer repeats the same surplus and bucket_count is " +
		"known to be right. Suspected for a single surplus, a promotion during an outage in which buckets were sent, dumps of unknown role, " +
		"an owner that may have been down, a hole in a log that may hide a demotion, or an order " +
		"that lies within the clocks' margin. Not findings: a replica that was never promoted or only replayed the transfer, files copied at different times, clock skew, " +
		"a bucket that went away and came back, and two clusters that use the same ids.",
	Affected: "vshard up to 0.1.40 for a master switch; every version for a restored backup or manual editing",
	Fixed:    "vshard 0.1.41, which lets a bucket leave only after all replicas know of it",
	References: []string{
		"https://github.com/tarantool/vshard/issues/214", "https://github.com/tarantool/vshard/issues/573",
		"https://github.com/tarantool/vshard/issues/576", "https://github.com/tarantool/vshard/issues/645",
	},
	Validation: detectors.OnRealServers,
	Caution:    "Do not repair replication, restart storages or switch the master back before both copies are saved: catching up deletes the stale one.",
	Workaround: "Pause failover while buckets move, never promote a replica that is behind, and restore all replicasets to one moment or none.",
	Verify:     "The active buckets of all masters add up to bucket_count, and the rebalancer logs that the cluster is balanced.",
	Collect:    []detectors.Collection{collectFiles, collectLogs, collectDumps},
}

var lostDoc = detectors.Doc{
	Summary: "A bucket is owned by no master, so every request for it fails",
	Mechanism: "The destination master of a transfer receives a bucket and makes it ACTIVE, and the source marks it SENT and lets the garbage collector " +
		"delete its rows. Replication inside the destination replicaset is asynchronous. If failover then promotes a replica that never got those rows, " +
		"the bucket is in _bucket on no master. Its data survives only on the demoted master. Restoring the destination from an older backup, or " +
		"bucket_force_drop, has the same effect and leaves no copy.",
	Symptoms: "After a failover or master switch on the receiving side of a rebalancing, typically a newly added replicaset, some buckets are missing " +
		"from the cluster. Calls through the router fail for the same few bucket ids, again and again, with NO_ROUTE_TO_BUCKET, \"Bucket N cannot be " +
		"found. Is rebalancing in progress?\", while every other key works. Each storage answers WRONG_BUCKET for them. vshard.router.info() counts " +
		"unknown buckets and raises the UNKNOWN_BUCKETS alert, and aggressive discovery never returns to idle mode. The sum of active buckets in " +
		"vshard.storage.info() over all masters is less than bucket_count, and none is sending or receiving. The rebalancer logs \"Total active bucket " +
		"count is not equal to total\" with fewer found than expected, although the bootstrap finished long ago. Operators describe buckets that " +
		"disappeared, vanished or have no owner, and part of the data as unreachable. The rows are gone from the source shard and absent on the new " +
		"master of the destination, but can still be selected on the old master, now a replica.",
	Decision: "Confirmed from xlogs when no master has the bucket, and the xlogs of each master that it was sent to go on after that; " +
		"from dumps of all masters when only a former master has it; from logs when the rebalancer repeats the same deficit after a right count. " +
		"Suspected from counters, from routers that cannot find a bucket for over a minute, or when a master that the input does not show may have it. " +
		"Not findings: an owner whose files are not in the input " +
		"or were copied earlier, a bucket in transfer, and a bootstrap that is not finished.",
	Affected:   "every version of vshard",
	Fixed:      "none: the receiving master does not wait for its replicas",
	References: []string{"https://github.com/tarantool/vshard/issues/665"},
	Validation: detectors.OnRealServers,
	Caution:    "Do not rebuild the demoted master, which may hold the only copy, and do not call bucket_force_create.",
	Workaround: "Pause failover while buckets move, and never promote a replica that is behind.",
	Verify:     "The active buckets of all masters add up to bucket_count, and vshard.router.info() shows no unknown bucket.",
	Collect:    []detectors.Collection{collectFiles, collectLogs, collectDumps},
}

var stuckDoc = detectors.Doc{
	Summary: "Buckets stay sending, receiving or readonly, and refuse writes",
	Mechanism: "When bucket_send is interrupted by a crash, a timeout or a lost connection, the bucket is left SENDING on the source and RECEIVING on " +
		"the destination. The recovery fiber of each master settles it by asking the master of the other replicaset for the bucket's status. While that " +
		"master is down, unreachable or removed from the configuration, recovery cannot decide, and the transfer stays open for good.",
	Symptoms: "Rebalancing hangs and never finishes. vshard.storage.info() shows the same non-zero sending or receiving counter for minutes or hours, " +
		"and box.space._bucket has a few tuples that remain in the SENDING, RECEIVING or READONLY state. Writes to those buckets time out or fail with " +
		"TRANSFER_IS_IN_PROGRESS, \"Bucket N is transferring to replicaset\", or with WRONG_BUCKET or BUCKET_IS_LOCKED, while reads from the source may " +
		"still work. Every few seconds the storage log repeats \"Starting receiving buckets recovery step\", \"Error during recovery of bucket N on " +
		"replicaset\", \"Can not find for bucket N its peer\" or \"Bucket N is sending local and receiving on replicaset, waiting\", and recovery " +
		"reports that 0 buckets are recovered. The rebalancer keeps saying \"Some buckets are not active, retry rebalancing later\". It usually began " +
		"when one storage was killed, restarted, expelled or cut off in the middle of a bucket move, with no failover afterwards. Operators say that " +
		"buckets are stuck, frozen or hanging half way between two shards, and ask whether it is safe to change their status by hand.",
	Decision: "Confirmed when a master's own xlog goes on for over a minute with the bucket still in transfer, or its recovery fails on the same bucket " +
		"for over a minute. Suspected from a single dump, or when only the peer's files go on. Not findings: a bucket that is sent and waits for the " +
		"garbage collector, a failed transfer that recovery undid, and files copied during a transfer.",
	Affected:   "every version of vshard",
	Fixed:      "none: recovery needs an answer from the other master by design",
	Validation: detectors.OnRealServers,
	Caution:    "Do not edit _bucket or force buckets: a wrong guess doubles or loses them.",
	Workaround: "Bring the peer's master back, or promote a replica that has all of its rows.",
	Verify:     "vshard.storage.info() shows no sending, receiving or readonly bucket on either master.",
	Collect:    []detectors.Collection{collectLogs, collectDumps, collectFiles},
}

var strayDoc = detectors.Doc{
	Summary: "A storage holds rows of buckets that it does not have, where routers cannot see them",
	Mechanism: "vshard checks bucket ownership only in calls made through vshard.storage.call. A script, a batch job or a background fiber that writes " +
		"straight to a storage can insert a tuple whose bucket_id belongs to another replicaset. A former master's last writes do the same " +
		"when they arrive after its successor has sent their bucket away. Up to 0.1.20, the end of a doubling leaves such rows too: " +
		"the new master replays only the deletions of the rows that the old master knew. The garbage collector works from _bucket, so it never visits " +
		"a bucket that has no tuple there.",
	Symptoms: "A tuple can be selected directly on one storage but is not found through the router, by callro, callrw or crud.get. Its bucket_id is not " +
		"in box.space._bucket on that instance, and the bucket is active on another replicaset. Operators call such tuples orphaned, stray or leftover " +
		"rows, or data on the wrong shard. The sum of space:len() over the masters is larger than the number of records that the application can reach, " +
		"and a full scan or map-reduce returns rows that a lookup by key does not, or the same primary key twice. Garbage collection does not clean them " +
		"up, and vshard.storage.info() shows no garbage and no alert. Nothing is logged until the rebalancer sends the bucket back to that storage: then " +
		"the transfer fails with BUCKET_RECV_DATA_ERROR, \"Can not receive the bucket N data in space\", and a duplicate key in a unique index. " +
		"A migration, an import or a cron job that connects to the storage and bypasses the router is the usual origin, often one that cached the " +
		"location of a bucket from before a rebalancing.",
	Decision: "Confirmed when a whole snapshot of a master or its replica, with the xlogs after it, ends with rows of a space that has a bucket_id index and whose " +
		"bucket has no tuple in _bucket. Suspected when those files are a former master's or a snapshot alone, or when a log shows a bucket refused over a duplicate " +
		"key. Not findings: the rows of a sent or garbage bucket, which wait for the garbage collector.",
	Affected:   "every version of vshard",
	Fixed:      "none: a storage does not check direct writes",
	Validation: detectors.OnRealServers,
	Caution:    "Do not delete the rows before comparing them with the owner's: they may be the only copy.",
	Workaround: "Write through a router, or hold vshard.storage.bucket_refrw(id) around a direct write.",
	Verify:     "Every bucket_id in the sharded spaces of a master has a tuple in its _bucket.",
	Collect:    []detectors.Collection{collectFiles},
}

var lostRowsDoc = detectors.Doc{
	Summary: "Acknowledged writes are not on the master that serves their bucket, although it was never doubled",
	Mechanism: "A transfer copies the rows that the sending master has, and replication inside a replicaset is asynchronous. A replica that is promoted " +
		"without the old master's last writes serves its buckets without them, and may send them on like that. When the writes arrive late, their bucket " +
		"is already sent, and the garbage collector deletes them. Recovery can also keep a half-received copy of a bucket and discard the full one, and a " +
		"former master's old rows can overwrite or collect newer ones.",
	Symptoms: "After a failover or master switch followed by rebalancing or bucket_send, a few recently written tuples of sharded spaces are missing " +
		"or have older values through every router, although the client got a successful reply. The bucket counts add up to bucket_count, the rebalancer " +
		"says that the cluster is balanced, vshard.storage.info() shows no alert, and the replicas are in sync. The rows are on no shard: they appear in the " +
		"xlog of the old master, followed by deletes from the garbage collector. A bucket arrives on its new replicaset incomplete or empty.",
	Decision: "Each key is followed through writes, transfers and garbage collection to its bucket's owner. Confirmed when that master's tuple is not what the " +
		"writes add up to, and the missing ones were taken in another replicaset, were applied and then removed, or wait behind a link that has stopped for good. " +
		"Suspected while replication or a held-up rebalancer can still bring them to an owner, or when the result depends on two clocks " +
		"or on a master that the input does not show. Not findings: writes that a later one superseded, rolled-back writes, " +
		"and rows that the signatures for doubled buckets, lost buckets and stray rows account for.",
	Affected:   "every version of vshard",
	Fixed:      "none for a failover; from 0.1.41 a bucket leaves only when all replicas are in step",
	References: []string{"https://github.com/tarantool/vshard/issues/665"},
	Validation: detectors.OnRealServers,
	Caution:    "Do not rebuild or checkpoint a former master before its xlogs are copied: they hold the only copy of the writes.",
	Workaround: "Never promote a replica that is behind, and keep the rebalancer disabled after a failover until the old master's rows have arrived.",
	Verify:     "An analysis of fresh files lists the keys as mended.",
	Collect:    []detectors.Collection{collectFiles, collectLogs},
}

var blockedDoc = detectors.Doc{
	Summary: "The rebalancer gets no count from some master, and so never moves a bucket",
	Mechanism: "Before each round the rebalancer asks every master for its number of buckets. A master gives none while it has a sending, receiving or " +
		"garbage bucket, while it still carries out earlier orders, or after rebalancer_disable. A bucket that is never collected, a master that is down or " +
		"a forgotten rebalancer_disable therefore stops rebalancing in the whole cluster.",
	Symptoms: "A new replicaset stays empty or the cluster stays unbalanced for hours, and changing weights does nothing. Every ten seconds one storage logs " +
		"\"Some buckets are not active, retry rebalancing later\" or \"Error during downloading rebalancer states\", although no bucket is sending or receiving. " +
		"vshard.storage.info() may show a garbage counter that never falls, and _bucket a SENT or GARBAGE tuple that the garbage collector does not delete. " +
		"Operators say that the rebalancer is stuck, hangs or does not start after the first round. Reads and writes work.",
	Decision: "Reported when the rebalancer's log ends with 30 minutes of failed polls in which no bucket is seen to move. Confirmed if the input shows every " +
		"master; otherwise suspected, as one that is still sending gives the same lines. A stuck transfer has a signature of its own.",
	Affected:   "every version of vshard",
	Fixed:      "none: the rebalancer waits by design",
	References: []string{"https://github.com/tarantool/vshard/issues/314"},
	Validation: detectors.OnRealServers,
	Caution:    "Do not edit _bucket or force buckets to get the rebalancer going.",
	Workaround: "Move buckets by hand with vshard.storage.bucket_send.",
	Verify:     "The rebalancer logs that routes are sent, or that the cluster is balanced.",
	Collect:    []detectors.Collection{collectLogs, collectDumps},
}
