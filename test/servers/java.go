package servers

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	oldestJava = 25
	javaAdvice = "install a JDK 25 or later, which runs Kafka"
	logBinding = "org.apache.logging.log4j:log4j-slf4j-impl:2.25.5"
)

var javaVersion = regexp.MustCompile(`version "(\d+)[^"]*"`)

type javaRuntime struct{ path, version string }

var findJava = sync.OnceValues(func() (javaRuntime, error) {
	path, err := FindTool(javaAdvice, "java")
	if err != nil {
		return javaRuntime{}, err
	}
	banner, err := RunTool(context.Background(), path, "-version")
	if err != nil {
		return javaRuntime{}, fmt.Errorf("%s: %w", javaAdvice, err)
	}
	match := javaVersion.FindStringSubmatch(banner)
	if match == nil {
		return javaRuntime{}, fmt.Errorf("%s names no version: %s", path, javaAdvice)
	}
	if major, _ := strconv.Atoi(match[1]); major < oldestJava {
		return javaRuntime{}, fmt.Errorf("%s is %s: %s", path, match[0], javaAdvice)
	}
	return javaRuntime{path, strings.Split(match[0], `"`)[1]}, nil
})

// command runs a class from a folder of jars.
func (j javaRuntime) command(jars string, flags []string, classAndArgs ...string) []string {
	return slices.Concat([]string{j.path, "-Dlog4j2.level=WARN", "-cp", filepath.Join(jars, "*")}, flags, classAndArgs)
}

// installJars returns a folder with the artifacts (group:name:version) and all that they need.
func installJars(ctx context.Context, name string, artifacts ...string) (string, error) {
	return cached(ctx, name, func(dir string) error {
		maven, err := FindTool("install Apache Maven, which fetches Kafka", "mvn")
		if err != nil {
			return err
		}
		pom := filepath.Join(dir, "pom.xml")
		if err := writeFile(pom, pomFor(artifacts)); err != nil {
			return err
		}
		_, err = RunTool(ctx, maven, "--batch-mode", "--quiet", "--file", pom,
			"dependency:copy-dependencies", "-DoutputDirectory="+dir)
		return err
	})
}

func pomFor(artifacts []string) string {
	var dependencies strings.Builder
	for _, artifact := range artifacts {
		part := strings.Split(artifact, ":")
		fmt.Fprintf(&dependencies,
			"<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>\n",
			part[0], part[1], part[2])
	}
	return "<project><modelVersion>4.0.0</modelVersion>\n" +
		"<groupId>lifeboat</groupId><artifactId>servers</artifactId><version>1</version>\n" +
		"<dependencies>\n" + dependencies.String() + "</dependencies></project>\n"
}

func WriteProperties(path string, properties map[string]string) error {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		fmt.Fprintf(&text, "%s=%s\n", key, properties[key])
	}
	return writeFile(path, text.String())
}

func writeFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o600)
}
