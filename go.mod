module github.com/lifeboat-dr/lifeboat

go 1.26
