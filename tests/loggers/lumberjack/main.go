// Logs each line of its input with lumberjack, which rotates and compresses.
package main

import (
	"bufio"
	"log"
	"os"
	"time"

	"gopkg.in/natefinch/lumberjack.v2"
)

// The least size that lumberjack rotates at is 1 MB.
const linesPerFile = 2000

func main() {
	file := &lumberjack.Logger{Filename: "logs/app.log", Compress: true}
	logger := log.New(file, "", 0)
	input := bufio.NewScanner(os.Stdin)
	for count := 1; input.Scan(); count++ {
		logger.Println(input.Text())
		if count%linesPerFile == 0 {
			// Generations are named by the millisecond.
			time.Sleep(2 * time.Millisecond)
			if err := file.Rotate(); err != nil {
				log.Fatal(err)
			}
		}
	}
}
