# shellcheck shell=bash
# Sourced after build.sh by the scripts that install Java programs.

# fetch_jars HOME GROUP:ARTIFACT:VERSION...: makes HOME anew, with those, all that they need and a
# logger in HOME/libs. That folder appears only when it is complete.
fetch_jars() {
    local home=$1 jar group artifact version
    shift
    command -v mvn >/dev/null || install_packages maven
    rm -rf "$home"
    mkdir -p "$home"
    {
        echo '<project><modelVersion>4.0.0</modelVersion><groupId>lockstep</groupId>'
        echo '<artifactId>test-tool</artifactId><version>1</version><dependencies>'
        for jar in "$@" org.slf4j:slf4j-{api,simple}:2.0.17; do
            IFS=: read -r group artifact version <<<"$jar"
            echo "<dependency><groupId>$group</groupId><artifactId>$artifact</artifactId>"
            echo "<version>$version</version></dependency>"
        done
        echo '</dependencies></project>'
    } >"$home/pom.xml"
    mvn --batch-mode --quiet --file "$home/pom.xml" -DoutputDirectory="$home/partial" \
        org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies >&2
    mv "$home/partial" "$home/libs"
}
