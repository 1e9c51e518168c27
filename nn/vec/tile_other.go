//go:build purego || !(amd64 || arm64)

package vec

var addTile = addTileGo
