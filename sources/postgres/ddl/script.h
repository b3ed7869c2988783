/* The SQL files of this folder, one after the other. The build defines it. */
#ifndef SOURCES_POSTGRES_DDL_SCRIPT_H
#define SOURCES_POSTGRES_DDL_SCRIPT_H

extern const char *const ddl_script;

#endif
