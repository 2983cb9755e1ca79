package example.notes

import androidx.compose.foundation.lazy.*
import androidx.compose.material3.*
import androidx.compose.runtime.*
import androidx.room.*
import kotlinx.coroutines.flow.Flow

@Entity
data class Note(@PrimaryKey val id: Long, val title: String, val edited: Long)

@Dao
interface NoteDao {
    @Query("SELECT * FROM Note ORDER BY edited DESC")
    fun all(): Flow<List<Note>>

    @Upsert
    suspend fun save(note: Note)
}

@Database(entities = [Note::class], version = 1)
abstract class NoteDatabase : RoomDatabase() {
    abstract fun notes(): NoteDao
}

@Composable
fun NoteList(dao: NoteDao) {
    val notes by remember { dao.all() }.collectAsState(emptyList())
    LazyColumn { items(notes, key = Note::id) { ListItem(headlineContent = { Text(it.title) }) } }
}
