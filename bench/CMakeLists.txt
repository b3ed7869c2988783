# The parts of the benchmarks that an interpreter would distort. They use SQLite directly, so that
# no baseline pays for, or gains from, the product's own layers.
foreach(name plain_loop paced_probe delay_proxy)
    add_executable(${name} ${name}.c tool.c)
    target_link_libraries(${name} PRIVATE db)
endforeach()

add_executable(plain_parse plain_parse.c tool.c)
target_link_libraries(plain_parse PRIVATE db PkgConfig::YAJL)
