# What `cmake --install` installs, and the Debian package that CPack makes of it.
include(GNUInstallDirs)

install(TARGETS lockstep)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(FILES bench/README.md DESTINATION ${CMAKE_INSTALL_DOCDIR}/bench)
install(DIRECTORY docs TYPE DOC)
install(DIRECTORY packaging/prometheus DESTINATION ${CMAKE_INSTALL_DATADIR}/lockstep)

# Installs what the program prints when given the remaining arguments.
function(lockstep_generate file destination)
    set(output ${PROJECT_BINARY_DIR}/generated/${file})
    add_custom_command(OUTPUT ${output} COMMAND lockstep ${ARGN} > ${output} DEPENDS lockstep)
    add_custom_target(generate_${file} ALL DEPENDS ${output})
    install(FILES ${output} DESTINATION ${destination})
endfunction()

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated)
lockstep_generate(lockstep.1 ${CMAKE_INSTALL_MANDIR}/man1 manual)
lockstep_generate(lockstep ${CMAKE_INSTALL_DATADIR}/bash-completion/completions completion bash)
lockstep_generate(_lockstep ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions completion zsh)
lockstep_generate(lockstep.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d completion fish)

# The units share one template. They name the program without a path, so that they suit both /usr
# and /usr/local, where systemd looks.
function(lockstep_unit file description arguments)
    configure_file(packaging/systemd/service.in generated/${file} @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/generated/${file} DESTINATION lib/systemd/system)
endfunction()

lockstep_unit(lockstep@.service "replication of group %i" "run %i")
lockstep_unit(lockstep-apply@.service "applier of queue %i" "apply %i")
lockstep_unit(lockstep-capture@.service "capture for %i" "capture %i")
if(LOCKSTEP_WITH_SERVER)
    lockstep_unit(lockstep-serve.service "dashboard and metrics" "serve $LOCKSTEP_SERVE_OPTIONS")
endif()
install(FILES packaging/systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME lockstep.conf)
install(FILES packaging/systemd/lockstep.env DESTINATION ${CMAKE_INSTALL_DATADIR}/lockstep)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT Lockstep)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Replicates a PostgreSQL or SQLite database, and after a disaster leaves
the standby exactly as the source was at one commit.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS postgresql-client)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/packaging/debian/postinst)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
