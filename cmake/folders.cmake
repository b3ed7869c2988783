# The product's folders. Each may include only the folders that it USES, and those come before it.
# A subfolder that is not listed, such as sources/postgres, is part of its parent. The build links
# by this list, and scripts/lint checks every #include against it.

# Errors, memory, time, locks.
lockstep_folder(base
    LIBRARIES PkgConfig::XXHASH ${CURL_LIBRARY} ${WEBHOOKS_LIBRARY} ${CHANNELS_LIBRARY}
        Threads::Threads m)

# Changes, frames and other plain data.
lockstep_folder(message USES base LIBRARIES PkgConfig::YAJL)

# URLs and SQL connections.
lockstep_folder(db USES base message LIBRARIES PkgConfig::SQLITE ${POSTGRES_LIBRARY})

# Migrations of what Lockstep stores.
lockstep_folder(schema USES db)

# Parsers of change streams.
lockstep_folder(input USES base message)

# Durable queues, a subfolder for each kind.
lockstep_folder(queue USES base message db schema LIBRARIES ${KAFKA_LIBRARY})

# Describing and comparing two databases' schemas.
lockstep_folder(audit USES base message db)

# A subfolder for each kind of source.
lockstep_folder(sources USES base message db input queue audit LIBRARIES PkgConfig::JANSSON)

# A subfolder for each kind of target.
lockstep_folder(targets USES base message db schema audit)

# Decisions, with no I/O.
lockstep_folder(coordinator/rules USES base message)

# The control store.
lockstep_folder(coordinator/store
    USES base message db schema audit sources targets coordinator/rules)

# Protocols that span several stores.
lockstep_folder(coordinator
    USES base message queue audit sources targets coordinator/rules coordinator/store)

# Routing a source's transactions into queues.
lockstep_folder(capture
    USES base message db input queue audit sources targets coordinator/rules coordinator/store
    coordinator
    LIBRARIES PkgConfig::JANSSON)

# Capture for queues at another site.
lockstep_folder(channel
    FEATURE CHANNELS
    USES base message queue coordinator/rules coordinator/store capture
    LIBRARIES ${CHANNELS_LIBRARY})

# The applier's plain data.
lockstep_folder(applier/common USES base message targets coordinator/rules coordinator/store)

# What to apply next, with no I/O.
lockstep_folder(applier/schedule
    USES base targets coordinator/rules coordinator/store applier/common)

# From a queue's frames to transactions.
lockstep_folder(applier/read USES base message queue applier/common applier/schedule)

# Writing batches to the target.
lockstep_folder(applier/agent
    USES base message queue targets coordinator/rules coordinator/store coordinator applier/common)

# The loop that applies one queue.
lockstep_folder(applier
    USES base coordinator/rules coordinator/store coordinator applier/common applier/schedule
        applier/read applier/agent)

# What several commands share.
lockstep_folder(ops/common
    USES base message db queue audit sources targets coordinator/rules coordinator/store
        coordinator capture)

# One folder for each command. Of another, it may include only ops/NAME/NAME.h.
lockstep_folder(ops/browse USES base message queue coordinator/store coordinator)
lockstep_folder(ops/check USES base db targets coordinator/store coordinator capture ops/common)
lockstep_folder(ops/create
    USES base queue coordinator/rules coordinator/store coordinator ops/common)
lockstep_folder(ops/snapshot USES base coordinator/store ops/common)
lockstep_folder(ops/verify
    USES base message audit sources targets coordinator/rules coordinator/store coordinator capture
        ops/common)
lockstep_folder(ops/wait
    USES base coordinator/rules coordinator/store coordinator capture ops/common)
lockstep_folder(ops/load
    USES base message targets coordinator/rules coordinator/store coordinator capture ops/common
        ops/wait)
lockstep_folder(ops/reopen USES base targets coordinator/store coordinator ops/common)
lockstep_folder(ops/failover
    USES base targets coordinator/rules coordinator/store coordinator applier ops/common ops/reopen)
lockstep_folder(ops/remove
    USES base queue targets coordinator/rules coordinator/store coordinator ops/common ops/wait)
lockstep_folder(ops/modify
    USES base coordinator/rules coordinator/store coordinator ops/common ops/reopen)
lockstep_folder(ops/config
    USES base queue targets coordinator/rules coordinator/store capture ops/common ops/create
        ops/modify)
lockstep_folder(ops/switchover
    USES base message targets coordinator/rules coordinator/store coordinator capture ops/common
        ops/create ops/wait ops/reopen ops/failover ops/remove ops/config)
lockstep_folder(ops/status
    USES base coordinator/rules coordinator/store coordinator capture ops/common)
lockstep_folder(ops/alert USES base coordinator/store ops/common ops/status)
lockstep_folder(ops/run USES base coordinator/store ops/common ops/alert)

# HTTP: the dashboard, metrics, and the receiving end of channels.
lockstep_folder(server
    FEATURE SERVER
    USES base coordinator/store capture channel ops/common ops/status
    LIBRARIES ${SERVER_LIBRARY})

# Arguments and output.
lockstep_folder(cli
    USES base message db sources coordinator/rules coordinator/store coordinator capture channel
        applier ops/common ops/browse ops/check ops/create ops/load ops/snapshot ops/verify
        ops/wait ops/failover ops/remove ops/modify ops/config ops/switchover ops/status ops/alert
        ops/run server)
